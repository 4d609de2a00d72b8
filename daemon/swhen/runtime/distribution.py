"""The run time of one job as a distribution, given how long it has run, to read ranges off.

It rests on the runs that the roll-outs draw from. Those come in bursts, of which the short ones end
first, so they say less than their number suggests: read as they are, a 90% bound holds about 80%
of the time. Hence the allowances below.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from swhen.jobs.job import Request
from swhen.jobs.units import MINUTE
from swhen.runtime.draws import KEPT, NO_LIMIT, WITH_NO_HISTORY, RunTimeDraws

_Floats = NDArray[np.float64]
_RECENCY = np.arange(KEPT, 0, -1) ** -0.5
_DOUBT, _DOUBT_IF_RUNNING = 0.02, 0.07
"""The least weight of a job that is like none before it."""
_STATED, _READ = (0, 0.1, 0.5, 0.9, 1), (0, 0.06, 0.5, 0.93, 1)
"""The tails are read further out than they are said to be."""
_PADDING = (0.99, 0.99, 1, 1.01, 1.01)
"""Even runs that are all alike are outrun by a few seconds."""


def run_time_at(odds: ArrayLike, draws: RunTimeDraws, request: Request, elapsed: int) -> _Floats:
    """The whole run time that the job keeps within with each of these odds."""
    limit = request.time_limit
    scale = limit or NO_LIMIT
    groups = [np.array(shares) * scale for shares in draws.shares(request)]
    room = max(MINUTE / 2, limit - elapsed if limit else 2 * elapsed or NO_LIMIT)
    spaced = [np.array(draws.spaced_shares(request)) * scale, *groups[1:]]
    anything = elapsed + room * WITH_NO_HISTORY
    halves = [_mixture(each, elapsed, anything) for each in (groups, spaced)]
    seconds, weights = map(np.concatenate, zip(*halves, strict=True))
    order = seconds.argsort()
    reached = weights[order].cumsum()
    levels = np.asarray(odds, float)
    found = seconds[order[reached.searchsorted(np.interp(levels, _STATED, _READ) * reached[-1])]]
    padded: _Floats = found * np.interp(levels, _STATED, _PADDING)
    return padded.clip(elapsed, np.maximum(found, limit or np.inf), out=padded)


def _mixture(groups: Sequence[_Floats], elapsed: int, anything: _Floats) -> tuple[_Floats, _Floats]:
    """A group with n runs that lasted so long takes n parts in n + 2 of what is left."""
    seconds, weights, left = [anything], [], 1.0
    for runs in groups:
        lasted = runs >= elapsed
        if count := np.count_nonzero(lasted):
            recency, share = _RECENCY[-len(runs) :][lasted], left * count / (count + 2)
            seconds.append(runs[lasted])
            weights.append(recency * (share / recency.sum()))
            left -= share
    # While a site has had few runs, all groups hold those same ones.
    if (known := len(groups[-1])) < KEPT:
        left = max(left, (1 - left) / known if known else 1)
    left += _DOUBT_IF_RUNNING if elapsed else _DOUBT
    return np.concatenate(seconds), np.concatenate([np.full(KEPT, left / KEPT), *weights])
