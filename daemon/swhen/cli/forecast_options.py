"""What the commands that ask for odds share: sbatch's options, and whom to ask."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol, TypeVar

import click

from swhen import client
from swhen.backend import has_daemon, open_cluster
from swhen.cli.common import FILE, default_db, echo_document
from swhen.cli.standard_input import script_on_standard_input
from swhen.client import Forecast, NoDaemonError, Submission, parse_submission
from swhen.jobs.errors import SwhenError
from swhen.jobs.to_json import to_json
from swhen.jobs.units import parse_duration

_Command = TypeVar("_Command", bound=Callable[..., Any])

TAKES_SBATCH_OPTIONS = {"ignore_unknown_options": True, "help_option_names": ["--help"]}
"""Without `-h`, which click would find in any word such as `-pshort`."""


def _heed_short_help(context: click.Context, _: click.Parameter, words: tuple[str, ...]) -> object:
    if words[:1] == ("-h",):
        click.echo(context.get_help())
        context.exit()
    return words


sbatch_argument = click.argument(
    "sbatch",
    nargs=-1,
    type=click.UNPROCESSED,
    callback=_heed_short_help,
    metavar="[SBATCH OPTIONS] [SCRIPT]",
)
address_option = click.option(
    "--address", help="The daemon's socket, or HOST:PORT.  [default: $SWHEN_ADDRESS, or local]"
)
user_option = click.option("--user", default="", help="Whose job it is.  [default: yours]")


class ForecastBackend(Protocol):
    def forecast(self, submission: Submission) -> Forecast: ...

    def advise(self, submission: Submission) -> "client.Advice": ...


class _Time(click.ParamType[int]):
    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            seconds = parse_duration(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)
        if seconds is None:
            self.fail(f"it must be a time, not {value!r}", param, ctx)
        return seconds


class _Odds(click.ParamType[float]):
    name = "odds"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        try:
            odds = float(value.removesuffix("%")) / (100 if "%" in value else 1)
        except ValueError:
            odds = 0
        if not 0 < odds <= 1:
            self.fail(f"it must be like 0.95 or 95%, not {value!r}", param, ctx)
        return odds


TIME, ODDS = _Time(), _Odds()


def backend_options(command: _Command) -> _Command:
    options = [
        sbatch_argument,
        user_option,
        address_option,
        click.option(
            "--db", type=FILE, help="Ask no daemon: answer as of a store's last submission."
        ),
        click.option("--model", metavar="NAME", help="With --db: which of its wait models to use."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def submission_from(sbatch: Sequence[str], user: str) -> Submission:
    return parse_submission(sbatch, os.environ, script_on_standard_input)._replace(user=user)


@contextmanager
def open_backend(
    address: str | None, db: Path | None, model: str | None
) -> Iterator[ForecastBackend]:
    """The cluster, or a store: the one that is named, or the imported one where no daemon is."""
    if db or (not has_daemon(address) and default_db().exists()):
        from swhen.cli.offline import OfflineBackend

        yield OfflineBackend(db or default_db(), model)
        return
    if model:
        raise SwhenError("--model goes with --db: the daemon serves the one it is configured for")
    try:
        with open_cluster(address) as cluster:
            yield cluster
    except NoDaemonError as error:
        raise SwhenError(f"{error}; --db answers from a stored history instead") from error


def echo_json(answer: object) -> None:
    echo_document(to_json(answer))
