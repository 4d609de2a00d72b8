"""The `swhen` command. Each subcommand is imported only when it is called, to start quickly."""

import importlib

import click

from swhen import __version__
from swhen.cli.common import run

_MODULES = {
    "forecast": "forecast",
    "import": "import_",
    "export": "export",
    "train": "train",
    "backtest": "backtest",
    "synthesize": "synthesize",
    "build-plugin": "build_plugin",
    "sandbox": "sandbox",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        command: click.Command = importlib.import_module(f"swhen.cli.{_MODULES[cmd_name]}").command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="swhen")
def swhen() -> None:
    """Calibrated odds on when a Slurm job will start."""


def main() -> None:
    run(swhen, "swhen")
