"""`swhen fpga`: trying the cards before the daemon is given them."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import click

from swhen.cli import display
from swhen.cli.common import config_option, echo_document, json_option
from swhen.jobs.errors import SwhenError

_PATIENCE = 30.0
"""In seconds, for one launch. A simulated card on a busy machine is slow."""


@click.group("fpga")
def command() -> None:
    """Test the FPGA engine's cards."""


@command.command()
@click.argument("cards", nargs=-1, metavar="[[CARD=]XCLBIN]...")
@config_option
@click.option(
    "--python", metavar="PATH", help="A Python with pyxrt.  [default: as in the settings]"
)
@click.option(
    "--rounds",
    type=click.IntRange(2, 1000),
    default=4,
    show_default=True,
    help="How many models to swap in, each with enough jobs to overfill every list.",
)
@json_option
def selftest(
    cards: Sequence[str], config: Path | None, python: str | None, rounds: int, as_json: bool
) -> None:
    """Program the cards, hold them to the CPU engine, and time both.

    CARD is an index or a PCI address, and by default 0 and then 1. With no XCLBIN, the cards are
    those in the settings. A daemon that is using them must be stopped first.

    \b
      swhen fpga selftest swhen.xclbin
      swhen fpga selftest 0000:3b:00.1=infer.xclbin 0000:d8:00.1=schedule.xclbin
    """
    from swhen.dispatch.xrt.cards import Cards
    from swhen.dispatch.xrt.engine import most_depth, most_machines
    from swhen.dispatch.xrt.selftest import check, time_trial
    from swhen.service.config import load_config

    settings = load_config(config).dispatch
    if not (xclbins := _by_card(cards) or settings.xrt.cards):
        raise SwhenError("name an xclbin, here or in dispatch.xrt.cards")
    with closing(Cards(xclbins, python or settings.xrt.python, _PATIENCE)) as held:
        machines, depth = most_machines(held), most_depth(held)
        jobs, timings = check(held, rounds), time_trial(held)

    if as_json:
        found = {"machines": machines, "depth": depth, "jobs": jobs, "models": rounds}
        echo_document(found | {"timings": [each._asdict() for each in timings]})
        return
    click.echo(f"passed: {jobs:,} jobs under {rounds} models were placed just as on the CPU")
    click.echo(f"the kernels hold {machines} partitions, with lists of {depth} jobs")
    if depth < settings.depth:
        click.echo(f"to use them, lower dispatch.depth from {settings.depth} to {depth}")
    click.echo()
    rows = ((each.way, f"{each.seconds * 1e6:,.1f}") for each in timings)
    display.table(("ENGINE", "MICROSECONDS A JOB"), rows)


def _by_card(arguments: Sequence[str]) -> dict[str, Path]:
    xclbins: dict[str, Path] = {}
    for index, argument in enumerate(arguments):
        card, _, path = argument.partition("=")
        if not (card and path) or "/" in card:
            card, path = str(index), argument
        if card in xclbins:
            raise SwhenError(f"card {card} can hold only one xclbin")
        xclbins[card] = Path(path)
    return xclbins
