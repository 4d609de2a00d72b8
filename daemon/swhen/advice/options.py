"""Other ways to submit a job, ranked by time to finish."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice, product

from swhen.advice.alternatives import Alternative, alternatives
from swhen.jobs.advice import Advice, Option
from swhen.jobs.forecast import Forecast, RunTime, Status
from swhen.jobs.submission import Submission
from swhen.jobs.units import MINUTE, format_duration
from swhen.jobs.wording import benefit
from swhen.sched.feasibility import objection
from swhen.wait.forecaster import Forecaster

_SCALING = 0.8
"""Run time is taken to fall as the number of nodes to this power."""
_MAX_TRIED, _MAX_TIP_CANDIDATES = 96, 4
_WORTH_A_TIP = 10 * MINUTE
_AS_SOON = MINUTE
"""An option that would start any later is left out, unless it has more nodes to make up for it."""

Ask = Callable[[Submission], Forecast]


def advise(submission: Submission, forecaster: Forecaster, ask: Ask) -> Advice:
    """A job that is held or waits on another is advised as if it did not."""
    submission = submission._replace(is_held=False, has_dependency=False, begins_later=False)
    submission = submission._replace(dependency="", begin=None)
    as_put = ask(submission)
    if as_put.request is None:
        return Advice((), as_put)
    run_time = as_put.run_time
    choices = alternatives(submission, as_put.request, run_time, forecaster)
    combinations = sorted(product(*choices), key=lambda each: sum(len(one.flags) for one in each))
    options = _options(submission, as_put, run_time, forecaster, ask, combinations[:_MAX_TRIED])
    best = tip(submission, as_put, forecaster, ask)
    return Advice(tuple(options), as_put, _assumptions(options, run_time), best)


def tip(submission: Submission, as_put: Forecast, forecaster: Forecaster, ask: Ask) -> str:
    """A sentence on the best single change, if it saves real time. It takes few forecasts."""
    if best := best_change(submission, as_put, forecaster, ask):
        return f"{' '.join(best.flags)} {benefit(best)}"
    return ""


def best_change(
    submission: Submission, as_put: Forecast, forecaster: Forecaster, ask: Ask
) -> Option | None:
    wait = _likely_wait(as_put)
    is_stuck = as_put.status is Status.BLOCKED and as_put.wait is None
    if (
        as_put.request is None
        or not (as_put.status is Status.OK or is_stuck)
        or wait < _WORTH_A_TIP
    ):
        return None
    site = forecaster.site
    choices = alternatives(submission, as_put.request, as_put.run_time, forecaster)
    limit, partition = as_put.request.time_limit or 0, as_put.request.partition
    placed = submission._replace(time_limit=limit, partition=partition)
    singles = (
        [change]
        for changes in choices[:-1]
        for change in changes
        if change.flags
        for changed in [placed._replace(**change.fields)]
        if not objection(changed, changed.partition, site, forecaster.limits, is_queued=True)
    )
    tried = list(islice(singles, _MAX_TIP_CANDIDATES))
    options = _options(submission, as_put, as_put.run_time, forecaster, ask, tried)
    saving = wait - _likely_wait(options[0].forecast) if options else 0
    return options[0] if saving >= max(_WORTH_A_TIP, wait / 4) else None


def _options(
    submission: Submission,
    as_put: Forecast,
    run_time: RunTime | None,
    forecaster: Forecaster,
    ask: Ask,
    combinations: Sequence[Sequence[Alternative]],
) -> list[Option]:
    assert as_put.request is not None
    # Another partition's default limit must not take the place of the one the job would have had.
    limit = as_put.request.time_limit or 0
    runs = run_time.median if run_time else limit
    options = []
    for changes in combinations:
        fields = {name: value for change in changes for name, value in change.fields.items()}
        flags = tuple(flag for change in changes for flag in change.flags)
        changed = submission._replace(time_limit=limit)._replace(**fields)
        forecast = ask(changed) if flags else as_put
        if forecast.request is None or _likely_wait(forecast) == math.inf:
            continue
        if _likely_wait(forecast) > _likely_wait(as_put) + _AS_SOON and "nodes" not in fields:
            continue
        if "partition" in fields and "time_limit" not in fields and submission.time_limit is None:
            flags += ("-t", format_duration(limit) if limit else "UNLIMITED")
        scaled = round(runs * ((submission.nodes or 1) / (changed.nodes or 1)) ** _SCALING)
        options.append(
            Option(
                flags,
                replace(forecast, run_time=run_time and run_time._replace(median=scaled)),
                time_to_finish=_likely_wait(forecast) + scaled,
                time_out_risk=forecaster.record.time_out_risk() if "time_limit" in fields else None,
                preemption_risk=forecaster.preemption_risk(
                    forecast.request.partition, forecast.request.qos
                ),
            )
        )
    return sorted((_stretched(each, options) for each in options), key=_rank)


def _stretched(option: Option, options: Sequence[Option]) -> Option:
    """Slurm gives a job with a range of nodes as many as are free when it starts. So it is as
    quick as the largest size that would start no later."""
    sizes = [
        each
        for each in options
        if "-N" in each.flags and _without_size(each.flags) == option.flags
        if _likely_wait(each.forecast) <= _likely_wait(option.forecast) + MINUTE
    ]
    best = min([option, *sizes], key=lambda each: each.time_to_finish or 0)
    return replace(option, time_to_finish=best.time_to_finish)


def _without_size(flags: tuple[str, ...]) -> tuple[str, ...]:
    at = flags.index("-N")
    return flags[:at] + flags[at + 2 :]


def _rank(option: Option) -> tuple[int, int]:
    """Within the same two minutes, the option that changes least."""
    return int((option.time_to_finish or 0) // (2 * MINUTE)), len(option.flags)


def _likely_wait(forecast: Forecast) -> float:
    return (forecast.wait and forecast.wait.wait_at(0.5)) or math.inf


def _assumptions(options: Sequence[Option], run_time: RunTime | None) -> tuple[str, ...]:
    said = ["the job runs equally fast in every partition and on every type of GPU"]
    if any("-N" in option.flags for option in options):
        said.append(f"doubling the nodes cuts the run time by {1 - 2**-_SCALING:.0%}")
    if run_time is None:
        said.append("the job runs to its time limit, since nothing like it has run lately")
    return tuple(said)
