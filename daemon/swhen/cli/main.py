"""The `swhen` command. Each subcommand is imported only when it is called, to start quickly."""

import gc
import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile

import click

from swhen import __version__
from swhen.backend import is_client_install
from swhen.cli.common import echo_error_as_json, run
from swhen.jobs.errors import SwhenError

_CLIENT_MODULES = {
    "jobs": "jobs",
    "job": "job",
    "forecast": "forecast",
    "advise": "advise",
    "map": "map",
    "web": "web",
    "accuracy": "accuracy",
    "broker": "broker",
    "run": "run",
    "note": "cli_filter",
    "status": "status",
    "dispatch": "dispatch",
    "completion": "completion",
}
"""The commands that `make install-client` can run."""
_MODULES = _CLIENT_MODULES | {
    "learn": "learn",
    "doctor": "doctor",
    "fpga": "fpga",
    "import": "import_",
    "export": "export",
    "backup": "backup",
    "train": "train",
    "backtest": "backtest",
    "replay": "replay",
    "site": "site",
    "synthesize": "synthesize",
    "build-plugin": "build_plugin",
    "sandbox": "sandbox",
}
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
"""Modules and jobs are many and never garbage, so Python's default of 700 only wastes time."""
_OWN_OPTIONS = ("-h", "--help", "--version")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_CLIENT_MODULES if is_client_install() else _MODULES)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """With no command, list the user's jobs. `--json` may come before a command."""
        if args[:1] == ["--json"] and args[1:] and not args[1].startswith("-"):
            args = [args[1], args[0], *args[2:]]
        names_none = not args or (args[0].startswith("-") and args[0] not in _OWN_OPTIONS)
        is_implied = names_none and not ctx.resilient_parsing
        return super().parse_args(ctx, ["jobs", *args] if is_implied else args)

    def invoke(self, ctx: click.Context) -> object:
        """Where JSON was asked for and the command has printed none, its error is the document."""
        words = list(ctx.args)
        try:
            with _naming_the_full_install():
                return super().invoke(ctx)
        except (click.ClickException, SwhenError, OSError) as error:
            if "--json" in takewhile(lambda word: word != "--", words):
                echo_error_as_json(error)
            raise

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if name not in _MODULES and not ctx.resilient_parsing:
            from difflib import get_close_matches

            meant = [f"job {name}"] if name[:1].isdigit() else get_close_matches(name, _MODULES, 1)
            if meant:
                ctx.fail(f"No such command {name!r}. Did you mean `swhen {meant[0]}`?")
        return super().resolve_command(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        command: click.Command = importlib.import_module(f"swhen.cli.{_MODULES[cmd_name]}").command
        return command


@contextmanager
def _naming_the_full_install() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if not is_client_install():
            raise
        raise SwhenError(
            f"this needs the full install: the one for login nodes leaves out {error.name}"
        ) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="swhen")
def swhen() -> None:
    """Calibrated odds on when a Slurm job will start and finish.

    \b
      swhen                      your pending jobs
      swhen job 4711             why one waits, and what would help
      swhen forecast job.sh      when a job would start
      swhen advise job.sh        how to have it finish sooner
      swhen web                  all of these in a browser
    """


def main() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    run(swhen, "swhen")
