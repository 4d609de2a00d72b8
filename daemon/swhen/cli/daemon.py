"""`swhend`: the daemon's command line."""

import os
import signal
from pathlib import Path

import click

from swhen import __version__
from swhen.cli.common import FILE, run
from swhen.jobs.errors import SwhenError


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--config",
    "path",
    type=FILE,
    envvar="SWHEN_CONFIG",
    help="The settings.  [default: $SWHEN_CONFIG, or /etc/swhen.toml]",
)
@click.option("--check", is_flag=True, help="Check the settings, and stop.")
@click.option("--sample-config", is_flag=True, help="Print commented settings, and stop.")
@click.version_option(__version__, prog_name="swhend")
def command(path: Path | None, check: bool, sample_config: bool) -> None:
    """Follow a Slurm cluster, and answer when its jobs will start. Runs in the foreground."""
    from swhen.service.config import SAMPLE_PATH, load_config

    if sample_config:
        click.echo(SAMPLE_PATH.read_text(), nl=False)
        return
    try:
        config = load_config(path)
    except SwhenError as error:
        error.exit_status = os.EX_CONFIG  # On which systemd does not start it again and again.
        raise
    if check:
        click.echo("the settings are valid")
        return

    from swhen.service.main import serve
    from swhen.service.systemd import configure_logging

    configure_logging()
    serve(config, path)


def main() -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # A reload must not kill it as it starts.
    run(command, "swhend")


if __name__ == "__main__":
    main()
