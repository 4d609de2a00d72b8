"""`swhen learn`: a user's own history of the cluster, for answers with no daemon."""

import click

from swhen.backend import data_folder
from swhen.cli.common import echo_sentences, json_option


@click.command("learn")
@click.option(
    "--days",
    type=click.IntRange(1, 400),
    default=30,
    show_default=True,
    help="How far back to fetch.",
)
@json_option
def command(days: int, as_json: bool) -> None:
    """Fetch the jobs that sacct shows you, and train on them. Only for clusters with no daemon.

    \b
      swhen learn

    It rests between its calls to sacct. Run it again now and then: it fetches only what is new.
    """
    from swhen.service.direct.own_history import learn

    echo_sentences(learn(days, data_folder()), as_json)
