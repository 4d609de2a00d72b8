"""A guess at each job's run time that needs no model, so that no feature depends on one."""

from typing import NamedTuple

from swhen.features.extractor import LOOKBACK, QueuedJob, code_of
from swhen.features.recent_values import RecentValues
from swhen.runtime.last_two import last_two


class Guess(NamedTuple):
    run_time: int
    expires: int
    """From then on, the job's limit is all there is to go by."""


class LastTwoByLimit:
    """The last-two rule, applied to the jobs of one user with one limit."""

    def __init__(self) -> None:
        self._runs = RecentValues(2)
        self._means = RecentValues(1)

    def learn(self, entry: QueuedJob, end: int) -> None:
        group = user_limit_key(entry)
        self._runs.note(group, end, end - entry.start)
        if runs := self._runs.recall(group, end)[1]:
            self._means.note(group, end, max(1, int(last_two(runs))))

    def guess(self, entry: QueuedJob, now: int) -> Guess:
        times, means = self._means.recall(user_limit_key(entry), now)
        if not means:
            return Guess(entry.limit, 0)
        return Guess(min(means[0], entry.limit), times[0] + LOOKBACK)


def user_limit_key(entry: QueuedJob) -> int:
    """A number, exact in a double, that jobs have in common if they share a guess."""
    return code_of(entry.request.user) << 28 | entry.limit % 2**28
