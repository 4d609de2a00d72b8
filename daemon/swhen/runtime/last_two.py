"""The last-two rule of Tsafrir, Etsion and Feitelson (2007), which is hard to beat."""

from collections import defaultdict, deque
from collections.abc import Sequence

from swhen.jobs.events import Change, timeline
from swhen.jobs.job import Job, Request
from swhen.jobs.units import HOUR

_WITH_NOTHING_TO_GO_ON = HOUR


class LastTwo:
    """The mean run time of the user's two most recently ended jobs, capped at the limit."""

    def __init__(self) -> None:
        self._runs: defaultdict[str, deque[int]] = defaultdict(lambda: deque(maxlen=2))

    def learn(self, user: str, run_time: int) -> None:
        self._runs[user].append(run_time)

    def predict(self, request: Request) -> float:
        runs = self._runs.get(request.user)
        if not runs:
            return request.time_limit or _WITH_NOTHING_TO_GO_ON
        mean = sum(runs) / len(runs)
        return min(mean, request.time_limit or mean)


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
