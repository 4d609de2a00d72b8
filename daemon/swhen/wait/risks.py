"""What has lately happened to jobs here, as the risks that go with advice."""

from collections import defaultdict, deque

from swhen.jobs.forecast import RunTime
from swhen.jobs.job import Job, JobKey, State

_RECENT_JOBS = 1000
_USUAL_OUTRUNNING, _WEIGHT_OF_THE_USUAL = 0.07, 30
"""Until a site has a record of its own: about the most that backtests on whole logs have shown."""


class RiskStats:
    def __init__(self) -> None:
        self._shorter_limits: dict[JobKey, int] = {}
        self._outran: deque[bool] = deque(maxlen=_RECENT_JOBS)
        self._preempted: defaultdict[str, deque[bool]] = defaultdict(
            lambda: deque(maxlen=_RECENT_JOBS)
        )

    def queued(self, job: Job, predicted: RunTime | None) -> None:
        if predicted and predicted.upper_bound < (job.request.time_limit or float("inf")):
            self._shorter_limits[job.key] = predicted.upper_bound

    def ended(self, job: Job) -> None:
        limit, run_time = self._shorter_limits.pop(job.key, None), job.run_time
        if run_time is not None:
            was_preempted = job.state in (State.PREEMPTED, State.REQUEUED)
            self._preempted[job.request.partition].append(was_preempted)
            if limit:
                self._outran.append(run_time > limit)

    def time_out_risk(self) -> float:
        """Of the jobs that would have been advised a shorter limit, the share that ran past it."""
        expected = _USUAL_OUTRUNNING * _WEIGHT_OF_THE_USUAL
        return (sum(self._outran) + expected) / (len(self._outran) + _WEIGHT_OF_THE_USUAL)

    def preempted_share(self, partition: str) -> float:
        endings = self._preempted.get(partition)
        return sum(endings) / len(endings) if endings else 0.0
