"""The last-two rule of Tsafrir, Etsion and Feitelson (2007), which is hard to beat."""

from collections import defaultdict, deque
from collections.abc import Sequence

from swhen.jobs.events import Change, timeline
from swhen.jobs.job import Job, Request
from swhen.jobs.units import HOUR

_WITH_NOTHING_TO_GO_ON = HOUR


def last_two(run_times: Sequence[int], limit: int | None = None) -> float:
    """The mean of the last two run times, or the only one, capped at the limit."""
    mean = (run_times[-1] + run_times[max(0, len(run_times) - 2)]) / 2
    return min(mean, limit or mean)


class LastTwo:
    """Applies the rule to each user's most recently ended jobs."""

    def __init__(self) -> None:
        self._runs: defaultdict[str, deque[int]] = defaultdict(lambda: deque(maxlen=2))

    def learn(self, user: str, run_time: int) -> None:
        self._runs[user].append(run_time)

    def predict(self, request: Request) -> float:
        if runs := self._runs.get(request.user):
            return last_two(runs, request.time_limit)
        return request.time_limit or _WITH_NOTHING_TO_GO_ON


def predict_each(jobs: Sequence[Job]) -> list[float]:
    """What the rule would have said as each job joined the queue."""
    rule, predictions = LastTwo(), [0.0] * len(jobs)
    for event in timeline(jobs):
        job = event.job
        if event.change <= Change.QUEUED:
            predictions[event.position] = rule.predict(job.request)
        elif event.change is Change.ENDED and job.run_time is not None:
            rule.learn(job.request.user, job.run_time)
    return predictions
