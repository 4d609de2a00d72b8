"""The ADD policy: what one round of retraining does. The daemon and the backtest both call it.

Ours, not BoostedSOSA's: the trial of each new model, the reset after a shift, and that the core is
renewed once it is old or the history has outgrown it.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from swhen.jobs.units import DAY
from swhen.runtime import trees
from swhen.runtime.bound import choose_margin, widen_margin
from swhen.runtime.drift import has_shifted
from swhen.runtime.estimates import from_trees, mean_error
from swhen.runtime.fallback import last_two_habits
from swhen.runtime.model import Core, RunTimeModel
from swhen.runtime.samples import RunTimeSamples

RETRAIN_PERIOD = DAY
MIN_JOBS = 200

CORE_SPAN = 365 * DAY
_CORE_LIFE = 30 * DAY
_CORE_GROWTH = 1.5
_WINDOW = 14 * DAY
_FEWEST_IN_WINDOW = 6000
_FEWEST_NEW_JOBS = 40
_MOST_IN_TRIAL = 2000
_MOST_FOR_MARGIN = 15_000
_FALLBACK_SPAN = 7 * DAY

ShiftTest = Callable[[RunTimeModel, RunTimeSamples], bool]


class RetrainingResult(NamedTuple):
    model: RunTimeModel | None
    """The one to serve from now on."""
    sentence: str


def retrain(
    old: RunTimeModel | None, ended: RunTimeSamples, detect_shift: ShiftTest = has_shifted
) -> RetrainingResult:
    """One round, on all the jobs that have ended so far, in order of end."""
    if len(ended):
        ended = ended.ended(since=ended.end[-1] - CORE_SPAN)
    if old and old.pooled:
        return _update(old, ended, detect_shift)
    model, sentence = _first_round(ended)
    return RetrainingResult(model or old, sentence)


def _first_round(ended: RunTimeSamples) -> RetrainingResult:
    whole = ended.whole_runs()
    if len(whole) < MIN_JOBS:
        needed = f"a run-time model needs {MIN_JOBS} jobs that have ended, not {len(whole)}"
        return RetrainingResult(None, f"too little history: {needed}")
    # There is no rival yet, but the upper bound must be checked on jobs that it has not seen.
    if (until := _trial_start(whole, share=0.2)) is None:
        return RetrainingResult(
            None, "too little history: most jobs ended in one and the same second"
        )
    model = _fit(None, whole.ended(before=until), until)
    return RetrainingResult(
        _adjust(model, ended), f"trained the run-time model on {len(whole):,} jobs"
    )


def _update(old: RunTimeModel, ended: RunTimeSamples, detect_shift: ShiftTest) -> RetrainingResult:
    whole = ended.whole_runs()
    unseen = whole.ended(since=old.until)
    if len(unseen) < _FEWEST_NEW_JOBS or (until := _trial_start(unseen, share=0.5)) is None:
        return RetrainingResult(
            old, f"kept the run-time model: only {len(unseen)} jobs are new to it"
        )
    shifted = detect_shift(old, unseen)
    basis = replace(old, last_shift=old.until) if shifted else old
    new = _fit(basis, whole.ended(before=until), until)

    trial = whole.ended(since=until)
    old_error, new_error = (mean_error(from_trees(each, trial), trial) for each in (old, new))
    result = (
        f"on the latest {len(trial):,} jobs the new one is off by {new_error:,.0f} s "
        f"and the old one by {old_error:,.0f} s"
    )
    if new_error > old_error:
        return RetrainingResult(_adjust(old, ended), f"kept the run-time model: {result}")
    if shifted:
        action = "reset the run-time model after a shift in the workload"
    else:
        action = f"{'updated' if new.core is old.core else 'renewed'} the run-time model"
    return RetrainingResult(_adjust(new, ended), f"{action}: {result}")


def _trial_start(unseen: RunTimeSamples, share: float) -> int | None:
    """The latest jobs are held back from this time on. None if that would leave none to learn."""
    until = int(unseen.end[-min(int(share * len(unseen)), _MOST_IN_TRIAL)])
    return until if until > unseen.end[0] else None


def _fit(old: RunTimeModel | None, past: RunTimeSamples, until: int) -> RunTimeModel:
    if old and until - old.core.until < _CORE_LIFE and len(past) < _CORE_GROWTH * old.core.jobs:
        core, partitions = old.core, _partitions(old.partitions, past.ended(since=old.until))
    else:
        partitions = _partitions((), past)
        fitted = trees.fit_core(past, partitions), trees.fit_bound(past, partitions)
        core = Core(*fitted, jobs=len(past), until=until)
    last_shift = old.last_shift if old else 0
    window = _window(past.ended(since=last_shift))
    recent = trees.fit_recent(core.trees, window, partitions)
    return RunTimeModel(core, recent, until, partitions, last_shift)


def _partitions(known: tuple[str, ...], samples: RunTimeSamples) -> tuple[str, ...]:
    """Those known keep their places, and new ones follow, the busiest first."""
    busiest = (name for name, _ in Counter(samples.partition).most_common())
    return tuple(dict.fromkeys([*known, *busiest]))


def _window(ended: RunTimeSamples) -> RunTimeSamples:
    latest = ended.ended(since=ended.end[-1] - _WINDOW)
    return latest if len(latest) >= _FEWEST_IN_WINDOW else ended[-_FEWEST_IN_WINDOW:]


def _adjust(model: RunTimeModel, ended: RunTimeSamples) -> RunTimeModel:
    """Bring the bound's margin and the fallback up to date, whichever trees are served."""
    model = replace(
        model,
        margin=choose_margin(model, _window(ended.ended(since=model.core.until))),
        last_two_habits=last_two_habits(model, ended.ended(since=ended.end[-1] - _FALLBACK_SPAN)),
    )
    return replace(model, margin=widen_margin(model, _window(ended).thinned(_MOST_FOR_MARGIN)))
