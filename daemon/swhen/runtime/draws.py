"""Run times drawn at random for the roll-outs, from what like jobs have lately done."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from swhen.jobs.job import Job, Request, State
from swhen.jobs.units import DAY, MINUTE

_Floats = NDArray[np.float64]
_Ints = NDArray[np.int64]
KEPT = 32
_MAX_GROUPS = 100_000
_SPACING = 20 * MINUTE
NO_LIMIT = DAY
"""The run of a job without a limit is kept as a share of this."""
WITH_NO_HISTORY = np.linspace(0.02, 1.5, KEPT).clip(max=1)
"""As shares of the limit: anything up to it, and the limit itself a third of the time."""
_CUT_SHORT = (State.PREEMPTED, State.REQUEUED, State.NODE_FAIL, State.RESIZING, State.UNKNOWN)


class RunTimeDraws:
    """Keeps the latest run times, as shares of the limit, of ever wider groups of jobs.

    One thread may draw while another teaches.
    """

    def __init__(self) -> None:
        self._shares: dict[Hashable, tuple[float, ...]] = {}
        self._spaced: dict[Hashable, tuple[int, tuple[float, ...]]] = {}

    def learn(self, job: Job) -> None:
        if job.run_time is None or job.state in _CUT_SHORT:
            return
        request = job.request
        share = job.run_time / (request.time_limit or NO_LIMIT)
        share = min(share, 1 + 2 * MINUTE / request.time_limit) if request.time_limit else share
        groups = _groups(request)
        for group in groups:
            self._shares[group] = (*self._shares.pop(group, ())[1 - KEPT :], share)
        due, spaced = self._spaced.pop(groups[0], (0, ()))
        if job.end and job.end >= due:
            due, spaced = job.end + _SPACING, (*spaced[1 - KEPT :], share)
        self._spaced[groups[0]] = due, spaced
        for table in self._shares, self._spaced:
            while len(table) > _MAX_GROUPS:
                del table[next(iter(table))]

    def spaced_shares(self, request: Request) -> tuple[float, ...]:
        """Of its narrowest group, with ends some way apart. The last tasks of a large array to end
        mostly started together, and so are more alike than the array is."""
        return self._spaced.get(_groups(request)[0], (0, ()))[1]

    def shares(self, request: Request) -> list[tuple[float, ...]]:
        """Of each of its groups, from the narrowest, with the latest run last."""
        return [self._shares.get(group, ()) for group in _groups(request)]

    def mean(self, request: Request) -> float:
        shares = next(filter(None, self.shares(request)), (0.5,))
        return sum(shares) / len(shares) * (request.time_limit or NO_LIMIT)

    def candidates(self, requests: Sequence[Request], seeds: _Ints) -> _Floats:
        """For each request, a row of equally likely run times in rising order.

        A group of n runs gives n of every n + 1 candidates, and leaves the rest to the next wider.
        While a site has had few runs, all groups hold those same ones, so they count only once.
        """
        shares = np.tile(WITH_NO_HISTORY, (len(requests), 1))
        lots = uniform(seeds, KEPT)
        by_level = list(zip(*map(_groups, requests), strict=True))
        for level, groups in enumerate(reversed(by_level)):
            rows = {group: row for row, group in enumerate(dict.fromkeys(groups))}
            runs = [self._shares.get(group, ()) for group in rows]
            counts = np.array([len(each) for each in runs])
            known = np.array([share for each in runs for share in each] or [0.0])
            own = np.array([rows[group] for group in groups])
            count, first = counts[own, None], (counts.cumsum() - counts)[own, None]
            picks = (np.roll(lots, level, axis=1) * (count + 1)).astype(np.int64)
            if level == 0:
                is_learnt = (picks < count) | (count == KEPT)
            drawn = known.take(first + picks, mode="clip")
            shares = np.where((picks < count) & is_learnt, drawn, shares)
        limits = np.array([request.time_limit or NO_LIMIT for request in requests])
        return np.sort(shares * limits[:, None])


def draw_remaining(
    candidates: _Floats, rows: _Ints, elapsed: _Ints, limits: _Ints, lots: _Floats
) -> _Floats:
    """For each task and each of its `lots`, what is left of a run that outlasts `elapsed`.

    `rows` has each task's row of candidates, and `elapsed` and `limits` go by those rows. A job
    that has outrun every candidate may end at any time up to its limit, or in twice its age.
    """
    outrun = (candidates < elapsed[:, None]).sum(axis=1)[rows, None]
    picks = (outrun + lots * (KEPT - outrun)).astype(np.int64).clip(max=KEPT - 1)
    room = np.where(limits > 0, limits - elapsed, 2 * elapsed).clip(MINUTE / 2)[rows, None]
    drawn = candidates[rows[:, None], picks] - elapsed[rows, None]
    left: _Floats = np.where(outrun < KEPT, drawn, lots * room)
    return left


def uniform(seeds: _Ints, count: int) -> _Floats:
    """For each seed, `count` numbers spread evenly from 0 to 1, in a random order.

    A job keeps its draws from poll to poll, so that its forecast moves only when the queue does.
    """
    bits = seeds.astype(np.uint64)[:, None] * np.uint64(1_000_003) + np.arange(
        count, dtype=np.uint64
    )
    for odd in 0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93, 0xD6E8FEB86659FD93:
        bits *= np.uint64(odd)
        bits ^= bits >> np.uint64(32)
    return (bits.argsort(axis=1) + 0.5) / count


def _groups(request: Request) -> tuple[Hashable, ...]:
    """From the narrowest. Jobs with and without a limit are never mixed."""
    user, limit = request.user, request.time_limit
    return (user, limit, request.name), (user, limit), (user, None, None, not limit), not limit
