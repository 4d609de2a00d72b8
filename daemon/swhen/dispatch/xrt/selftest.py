"""Holding the cards to the CPU engine, over all the machines and slots that they were built for."""

from swhen.dispatch.calls import Answer, Call, Dispatch, Load, Submit, ask, method_of
from swhen.dispatch.cpu import CpuEngine
from swhen.dispatch.engine import ONE
from swhen.dispatch.settings import Settings
from swhen.dispatch.test_vectors import generate_calls
from swhen.dispatch.xrt.cards import CardError, Cards
from swhen.dispatch.xrt.engine import XrtEngine, most_depth, most_machines
from swhen.dispatch.xrt.timing import BATCH, Timing, measure

_MOST_SHOWN = 200


def check(cards: Cards, rounds: int) -> int:
    """Returns how many jobs were placed alike, or raises CardError. Two rounds use both banks."""
    machines, depth, alpha = most_machines(cards), most_depth(cards), round(Settings.alpha * ONE)
    card, cpu = XrtEngine(cards, machines, depth, alpha), CpuEngine(machines, depth, alpha)
    calls = list(generate_calls(machines, depth, rounds, seed=0))
    for start in range(0, len(calls), BATCH):
        batch = calls[start : start + BATCH]
        confirm(card, batch, [ask(cpu, call) for call in batch])
    return sum(isinstance(call, Dispatch | Submit) for call in calls)


def time_trial(cards: Cards) -> list[Timing]:
    """On invented trees, which are deeper than trained ones."""
    model, *calls = generate_calls(most_machines(cards), most_depth(cards), rounds=1, seed=0)
    assert isinstance(model, Load)
    return measure(cards, model, [call for call in calls if isinstance(call, Dispatch)])


def confirm(card: XrtEngine, calls: list[Call], expected: list[Answer]) -> None:
    """Raises CardError unless the card gives the very answers that the CPU gave."""
    try:
        answers = card.batch(calls) if len(calls) > 1 else [ask(card, *calls)]
    except ValueError as error:
        raise CardError(f"the card alone says that {error}") from error
    for call, answer, right in zip(calls, answers, expected, strict=True):
        if answer != right:
            raise CardError(
                f"the card's answer to {method_of(call)} was wrong: "
                f"{answer!r:.{_MOST_SHOWN}}, not {right!r:.{_MOST_SHOWN}}"
            )
