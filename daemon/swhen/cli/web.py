"""`swhen web`: the pages and the JSON API, for whoever runs it."""

import secrets
import socket
from pathlib import Path

import click

from swhen.cli import forecast_options
from swhen.cli.common import FILE


@click.command("web")
@click.option(
    "--port", type=click.IntRange(0, 65535), help="On loopback.  [default: any that is free]"
)
@click.option("--socket", "path", type=FILE, help="On a Unix socket instead, with no token.")
@forecast_options.address_option
def command(port: int | None, path: Path | None, address: str | None) -> None:
    """Show your jobs, a job that you plan, and the cluster's waits in a browser.

    \b
      swhen web
      swhen web --socket ~/swhen.sock

    It also serves a JSON API under /api/v1. It changes no job, and runs until you stop it.
    """
    from swhen.web import create_app, server

    if path and port is not None:
        raise click.UsageError("give --port or --socket, not both")
    host = socket.gethostname()
    if path:
        with server.private_socket(path) as listener:
            click.echo(f"serving on {path}, to you alone")
            click.echo(f"from another machine: ssh -L 8000:{path.absolute()} {host}")
            server.serve(create_app(address), listener)
        return
    with server.loopback_socket(port or 0) as listener:
        port, token = listener.getsockname()[1], secrets.token_urlsafe()
        click.echo(f"open http://{server.LOOPBACK}:{port}/?token={token}")
        click.echo(f"from another machine, first: ssh -L {port}:{server.LOOPBACK}:{port} {host}")
        server.serve(create_app(address, token), listener)
