"""A forecast in a user's words and units. Only ASCII, since it may pass through sbatch."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from swhen.jobs.curve import HORIZONS, WaitCurve
from swhen.jobs.forecast import BOOT_TIME, Forecast, RunTime
from swhen.jobs.job import Request
from swhen.jobs.units import DAY, HOUR, MINUTE, format_duration

if TYPE_CHECKING:
    from swhen.jobs.advice import Option

_SHOWN_WAITS = (10 * MINUTE, HOUR, 6 * HOUR, DAY)
_MOST_NAMED = 5
_LAST_MOMENT = 253_402_000_000
"""A few days before the year 10000, where Python's dates end."""


def sentences(forecast: Forecast) -> list[str]:
    """The answer first. A forecast without honest odds has no percentage in it."""
    curve = forecast.wait
    if curve is None:
        return [f"no odds: {forecast.reason}"]
    odds = (f"{span(wait)} {percent(curve.probability_within(wait))}" for wait in _SHOWN_WAITS)
    lines = [_start(curve, forecast.as_of), f"odds of starting within {' | '.join(odds)}"]
    if forecast.reason:
        lines.append(f"why it waits: {forecast.reason}")
    if forecast.run_time:
        lines.append(_finish(curve, forecast.run_time, forecast.as_of))
    return [*lines, forecast.caveat] if forecast.caveat else lines


def ranges(forecast: Forecast) -> Iterator[str]:
    if (runs := forecast.run_time_range) and runs.high:
        yield f"8 in 10 such jobs run for {span(runs.low)} to {span(runs.high)}"
    if (ends := forecast.finish_range) and ends.high:
        early, late = (clock(each, forecast.as_of) for each in (ends.low, ends.high))
        yield f"odds of finishing: 10% by {early}; 90% by {late}"


def benefit(option: "Option") -> str:
    wait = (option.forecast.wait and option.forecast.wait.wait_at(0.5)) or HORIZONS[-1]
    when = "within a minute" if wait <= MINUTE else f"in about {span(wait)}"
    return f"would start it {when}" + (f" ({risks(option)})" if risks(option) else "")


def risks(option: "Option") -> str:
    said = []
    if option.time_out_risk is not None:
        said.append(f"about {percent(option.time_out_risk)} risk of timing out")
    if option.preemption_risk is not None:
        said.append(f"can be preempted, as {percent(option.preemption_risk)} lately were")
    if BOOT_TIME in option.forecast.caveat:
        said.append("nodes must boot first")
    return "; ".join(said)


def describe(request: Request) -> str:
    amounts = {"node": request.nodes, "CPU": request.cpus, f"{request.gpu_type} GPU": request.gpus}
    if request.nodes == 1:
        del amounts["node"]  # Slurm records one for every job that names no number.
    parts = [f"{n:,} {what.strip()}{'s' * (n != 1)}" for what, n in amounts.items() if n]
    limit = request.time_limit
    parts.append(f"time limit {format_duration(limit)}" if limit else "no time limit")
    return ", ".join(parts) + (f", in partition {request.partition}" if request.partition else "")


def at(moment: float | None, now: float) -> str:
    return "-" if moment is None else clock(moment, now)


def job_list(ids: Sequence[int]) -> str:
    """Such as "jobs 4, 5"; empty if there are none."""
    named, more = ", ".join(map(str, ids[:_MOST_NAMED])), len(ids) - _MOST_NAMED
    if more > 0:
        return f"jobs {named} and {more:,} more"
    return named and f"{'jobs' if len(ids) > 1 else 'job'} {named}"


def span(seconds: float) -> str:
    """A duration, no more exactly than a forecast deserves."""
    if seconds < 59.5:
        return f"{seconds:.0f} s"
    if seconds < 59.5 * MINUTE:
        return f"{seconds / MINUTE:.0f} min"
    unit, name = (HOUR, "h") if seconds < 23.5 * HOUR else (DAY, "days")
    count = round(seconds / unit, 1 if seconds < 3 * unit else 0)
    return "1 day" if (count, unit) == (1, DAY) else f"{count:,.15g} {name}"


def percent(probability: float) -> str:
    """Never 0% or 100%: nothing about a queue is certain."""
    if probability < 0.005:
        return "<1%"
    return ">99%" if probability >= 0.995 else f"{probability:.0%}"


def clock(moment: float, now: float) -> str:
    """A time in the local zone, with its day if not today. A coming one is rounded up."""
    if moment > _LAST_MOMENT:
        return "a date after the year 9998"
    then = datetime.fromtimestamp(-(-moment // MINUTE) * MINUTE if moment > now else moment)
    days = (then.date() - datetime.fromtimestamp(now).date()).days
    day = {-1: "yesterday ", 0: "", 1: "tomorrow "}.get(days, "%a " if 0 < days < 7 else "%b %d ")
    return then.strftime(f"{day}{'%Y ' * (abs(days) > 90)}%H:%M")


def _start(curve: WaitCurve, now: int) -> str:
    likely, bound = curve.wait_at(0.5), curve.wait_at(0.9)
    if likely is None:
        return f"likely to wait more than {span(HORIZONS[-1])}"
    when = "within a minute" if likely <= MINUTE else f"in about {span(likely)}"
    if bound is None:
        return f"likely to start {when}; it could take more than {span(HORIZONS[-1])}"
    return f"likely to start {when}; 90% by {clock(now + bound, now)}"


def _finish(curve: WaitCurve, run_time: RunTime, now: int) -> str:
    runs = f"jobs like this one run about {span(run_time.median)}"
    likely = curve.wait_at(0.5)
    if likely is None:
        return runs
    return f"{runs}; likely to finish around {clock(now + likely + run_time.median, now)}"


def printable(text: str) -> str:
    """Text that a user chose, with whatever a terminal would act on spelt out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
