"""Bringing empty cards to the state of a CPU engine that has gone on without them."""

from swhen.dispatch.calls import Advance, Call, Load, Schedules, Submit
from swhen.dispatch.engine import Slot
from swhen.dispatch.xrt.cards import CardError
from swhen.dispatch.xrt.engine import XrtEngine


def restore(card: XrtEngine, model: Load | None, lists: list[list[Slot]]) -> None:
    """Raises CardError unless the cards' lists then equal `lists`."""
    calls: list[Call] = [model] if model else []
    if card.batch([*calls, *calls_that_give(lists), Schedules()])[-1] != lists:
        raise CardError("the card's lists were not the CPU's after they had been restored")


def calls_that_give(lists: list[list[Slot]]) -> list[Call]:
    """No command sets a job's work, so each job is made the head for as long as it has been.

    A job with work is behind only jobs that displaced it, so those with work come from the tail up.
    All lists tick together, so each begins as long before the end as it has work.
    """
    arrivals: list[tuple[int, int, Slot]] = []
    for machine, slots in enumerate(lists):
        ticks_left = sum(slot.work for slot in slots)
        worked, fresh = ([s for s in slots if bool(s.work) is has] for has in (True, False))
        for slot in *reversed(worked), *fresh:
            arrivals.append((ticks_left, machine, slot))
            ticks_left -= slot.work
    arrivals.sort(key=lambda arrival: -arrival[0])

    calls: list[Call] = []
    for at, (ticks_left, machine, slot) in enumerate(arrivals, 1):
        calls.append(Submit(slot.job, slot.weight, [slot.time] * len(lists), 1 << machine))
        if ticks := ticks_left - (arrivals[at][0] if at < len(arrivals) else 0):
            calls.append(Advance(ticks))
    return calls
