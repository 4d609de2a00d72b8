"""How the daemon's forecasts turned out, beside Slurm's estimates for the same jobs."""

from collections.abc import Sequence
from statistics import fmean, median

from swhen.history.forecast_table import ForecastOutcome
from swhen.history.store import Store
from swhen.jobs.advice import Accuracy, HorizonScore, StartScore
from swhen.jobs.curve import HORIZONS
from swhen.jobs.units import DAY

MAX_JOBS = 20_000
"""Of a longer record, the latest so many are scored."""


def live_accuracy(store: Store, days: float) -> Accuracy:
    now = store.meta("last_poll") or 0
    since = max(0, round(now - days * DAY))
    outcomes = store.forecasts.outcomes(since, MAX_JOBS)
    return score(outcomes, min((each.made for each in outcomes), default=since), now)


def score(outcomes: Sequence[ForecastOutcome], since: int, now: int) -> Accuracy:
    horizons = (_score_at(outcomes, index, now) for index in range(len(HORIZONS)))
    bounds = (_started_within(o, o.curve.wait_at(0.9) or HORIZONS[-1], now) for o in outcomes)
    kept = [verdict for verdict in bounds if verdict is not None]
    compared = [
        (each.start, each.made + (each.curve.wait_at(0.5) or HORIZONS[-1]), each.slurm_start)
        for each in outcomes
        if each.start is not None and each.slurm_start is not None
    ]
    return Accuracy(
        since=since,
        jobs=len(outcomes),
        horizons=tuple(filter(None, horizons)),
        bound_jobs=len(kept),
        within_bound=fmean(kept) if kept else None,
        compared_jobs=len(compared),
        swhen=_score_starts([said - start for start, said, _ in compared]),
        slurm=_score_starts([said - start for start, _, said in compared]),
    )


def _started_within(outcome: ForecastOutcome, wait: float, now: int) -> bool | None:
    """None until the whole wait has passed, or else recent jobs would count only when quick.
    None too for a job that was cancelled in the queue before then."""
    deadline = outcome.made + wait
    if deadline > now or (outcome.start is None and (outcome.end or deadline) < deadline):
        return None
    return outcome.start is not None and outcome.start < deadline


def _score_at(outcomes: Sequence[ForecastOutcome], index: int, now: int) -> HorizonScore | None:
    pairs = [
        (each.curve.probabilities[index], verdict)
        for each in outcomes
        if (verdict := _started_within(each, HORIZONS[index], now)) is not None
    ]
    if not pairs:
        return None
    said, happened = zip(*pairs, strict=True)
    brier = fmean((odds - verdict) ** 2 for odds, verdict in pairs)
    return HorizonScore(HORIZONS[index], len(pairs), fmean(said), fmean(happened), brier)


def _score_starts(errors: Sequence[float]) -> StartScore | None:
    if not errors:
        return None
    sizes = [abs(error) for error in errors]
    return StartScore(median(sizes), fmean(sizes), fmean(error >= 0 for error in errors))
