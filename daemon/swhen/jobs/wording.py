"""A forecast in a user's words and units. Only ASCII, since it may pass through sbatch."""

from datetime import datetime

from swhen.jobs.curve import HORIZONS, WaitCurve
from swhen.jobs.forecast import Forecast, RunTime
from swhen.jobs.units import DAY, HOUR, MINUTE

_SHOWN_WAITS = (10 * MINUTE, HOUR, 6 * HOUR, DAY)


def sentences(forecast: Forecast) -> list[str]:
    """The answer first. A forecast without honest odds has no percentage in it."""
    curve = forecast.wait
    if curve is None:
        return [f"no odds: {forecast.reason}"]
    odds = (f"{span(wait)} {percent(curve.probability_within(wait))}" for wait in _SHOWN_WAITS)
    lines = [_start(curve, forecast.as_of), f"odds of starting within {' | '.join(odds)}"]
    if forecast.run_time:
        lines.append(_finish(curve, forecast.run_time, forecast.as_of))
    return lines


def span(seconds: float) -> str:
    """A duration, no more exactly than a forecast deserves."""
    if seconds < 59.5:
        return f"{seconds:.0f} s"
    if seconds < 59.5 * MINUTE:
        return f"{seconds / MINUTE:.0f} min"
    unit, name = (HOUR, "h") if seconds < 23.5 * HOUR else (DAY, "days")
    count = round(seconds / unit, 1 if seconds < 3 * unit else 0)
    return "1 day" if (count, unit) == (1, DAY) else f"{count:g} {name}"


def percent(probability: float) -> str:
    """Never 0% or 100%: nothing about a queue is certain."""
    if probability < 0.005:
        return "<1%"
    return ">99%" if probability >= 0.995 else f"{probability:.0%}"


def clock(moment: float, now: float) -> str:
    """A coming time in the local zone, rounded up to the minute, with its day if not today."""
    then = datetime.fromtimestamp(-(-moment // MINUTE) * MINUTE)
    days = (then.date() - datetime.fromtimestamp(now).date()).days
    day = "" if days == 0 else "tomorrow " if days == 1 else "%a " if days < 7 else "%b %d "
    return then.strftime(f"{day}%H:%M")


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
