"""The run-time predictor inside a simulation, where it learns only from what has happened there."""

from collections.abc import Sequence

import numpy as np

from swhen.dispatch.estimates import Estimate, estimate_from, run_times_on
from swhen.dispatch.machines import Machine
from swhen.evaluation.simulation.run_times import TimeLimits
from swhen.evaluation.simulation.trace import Trace
from swhen.jobs.events import Change, Event
from swhen.jobs.job import Job, State
from swhen.jobs.units import DAY
from swhen.runtime.features import NAMES, read
from swhen.runtime.retraining import retrain
from swhen.runtime.samples import RunTimeSamples
from swhen.runtime.speeds import PartitionSpeeds
from swhen.runtime.user_history import INTERRUPTED, UserHistory


class OnlinePredictor(TimeLimits):
    """Predicts run times inside a replay, from nothing, learning as jobs queue, start and end."""

    def __init__(self, trace: Trace, retrain_every: int) -> None:
        super().__init__(trace)
        self._retrain_every = retrain_every
        self._next_training = 0
        self._history = UserHistory()
        self._speeds = PartitionSpeeds()
        self._open: dict[int, Job] = {}
        self._ended: list[int] = []
        arrivals = trace.arrivals
        reference, last_two, end, run_time = np.full((4, len(arrivals)), np.nan)
        self._rows = RunTimeSamples(
            np.zeros((len(arrivals), len(NAMES)), np.int16),
            reference,
            last_two,
            limit=np.array([arrival.limit for arrival in arrivals], float),
            user=np.array([arrival.request.user for arrival in arrivals], object),
            partition=np.full(len(arrivals), "", object),
            end=end,
            run_time=run_time,
            timed_out=np.zeros(len(arrivals), bool),
            interrupted=np.zeros(len(arrivals), bool),
        )

    def queued(self, job: int, now: int) -> Estimate:
        if now >= self._next_training and self._ended:
            self._retrain(now)
        rows, request = self._rows, self._arrivals[job].request
        if feature_row := read(self._history, request, now):
            rows.features[job], rows.reference[job], rows.last_two[job] = feature_row
        self._tell(Change.QUEUED, Job(job, now, request, eligible=now), now)
        return estimate_from(feature_row, self.model, request)

    def on_each(self, estimate: Estimate, machines: Sequence[Machine]) -> list[float]:
        return run_times_on(machines, estimate, self.model, self._speeds)

    def started(self, job: int, partition: str, now: int) -> None:
        self._rows.partition[job] = partition
        self._tell(Change.STARTED, self._open[job]._replace(start=now), now)

    def ended(self, job: int, now: int) -> None:
        rows, arrival = self._rows, self._arrivals[job]
        record = self._open[job]._replace(end=now, state=arrival.state)
        rows.end[job], rows.run_time[job] = now, record.run_time
        rows.timed_out[job] = arrival.state is State.TIMEOUT or arrival.run_time == arrival.limit
        rows.interrupted[job] = arrival.state in INTERRUPTED
        self._ended.append(job)
        self._speeds.learn(record, rows.partition[job])
        self._tell(Change.ENDED, record, now)
        del self._open[job]

    def _retrain(self, now: int) -> None:
        """Until there is a first model, try every day."""
        self.model = retrain(self.model, self._rows[np.array(self._ended)]).model
        period = self._retrain_every if self.model else min(DAY, self._retrain_every)
        self._next_training = now + period

    def _tell(self, change: Change, record: Job, now: int) -> None:
        self._open[record.job_id] = record
        self._history.apply(Event(now, change, record.job_id, record))
