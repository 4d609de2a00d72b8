"""swhen's pages in Open OnDemand, which has logged the user in and runs this as them."""

from swhen.web import create_app

application = create_app()
