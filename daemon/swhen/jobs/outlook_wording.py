"""What lies ahead of submitted jobs, in sentences."""

from collections.abc import Iterator, Sequence

from swhen.jobs import wording
from swhen.jobs.advice import Outlook
from swhen.jobs.forecast import Status

_OPEN = ("PENDING", "RUNNING", "SUSPENDED")


def sentences(outlook: Outlook, name: str) -> Iterator[str]:
    forecast, now = outlook.forecast, outlook.forecast.as_of
    is_waiting, is_array = forecast.status is not Status.NOT_WAITING, outlook.tasks > 1
    if forecast.wait:
        start, odds, *_ = wording.sentences(forecast)
        yield f"job {name}: {'its next task is ' * is_array}{start}"
        yield odds
        yield f"why it waits: {outlook.why}"
    else:
        yield f"job {name}: {outlook.why if is_waiting else forecast.reason}"
    if forecast.status is Status.PARTIAL_VIEW:
        yield forecast.reason
    if outlook.help:
        yield f"what would help: {outlook.help}"
    if forecast.caveat:
        yield forecast.caveat
    if forecast.wait and outlook.slurm_start:
        yield f"Slurm's own estimate: {wording.at(max(now, outlook.slurm_start), now)}"
    if is_array and outlook.tasks_pending:
        yield f"{outlook.tasks_pending:,} of its {outlook.tasks:,} tasks are pending"
    if outlook.start and (is_array or not forecast.wait) and outlook.start != outlook.slurm_start:
        first = "first " * is_array
        yield f"{'likely ' * (outlook.start > now)}{first}start: {wording.at(outlook.start, now)}"
    if outlook.finish:
        last = "last " * is_array
        yield _finish(last, outlook.finish, outlook.finish_bound, now, outlook.finish_early)
    if forecast.request:
        so_far = outlook.waited if is_waiting else 0
        waited = f"; it has waited {wording.span(so_far)}" if so_far else ""
        yield f"{forecast.request.name}: {wording.describe(forecast.request)}{waited}"


def last_finish(outlooks: Sequence[Outlook]) -> dict[str, int | None]:
    """The latest of their own, which is exact for a chain, and early for jobs side by side."""
    finishes = [each.finish for each in outlooks]
    bounds = [each.finish_bound or (each.state not in _OPEN and each.finish) for each in outlooks]
    return {
        name: max(filter(None, times)) if times and all(times) else None
        for name, times in (("finish", finishes), ("finish_bound", bounds))
    }


def together(outlooks: Sequence[Outlook]) -> str:
    last, now = last_finish(outlooks), outlooks[-1].forecast.as_of
    if not last["finish"]:
        unknown = next(each.job_id for each in outlooks if not each.finish)
        return f"all together: no finish is in sight for job {unknown}"
    return f"all together: {_finish('last ', last['finish'], last['finish_bound'], now)}"


def _finish(which: str, likely: int, bound: int | None, now: int, early: int | None = None) -> str:
    said = f"{'likely ' * (likely > now)}{which}finish: {wording.at(likely, now)}"
    said += f"; 10% by {wording.at(early, now)}" if early and early > now else ""
    return f"{said}; 90% by {wording.at(bound, now)}" if bound and bound > now else said
