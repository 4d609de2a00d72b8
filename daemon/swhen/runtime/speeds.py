"""How much longer jobs run in one partition than in another, going by those that ran in both."""

from collections import OrderedDict, defaultdict, deque
from statistics import median

from swhen.jobs.job import Job, State

_REQUESTS, _RATIOS, _FEWEST_RATIOS = 20_000, 200, 20
_SHORTEST_RUN = 60
"""A shorter one is mostly set-up, or a failure."""


class PartitionSpeeds:
    """Compares each completed job with the last of the same request, if that ran elsewhere."""

    def __init__(self) -> None:
        self._last: OrderedDict[tuple[object, ...], tuple[str, int]] = OrderedDict()
        self._ratios: defaultdict[tuple[str, str], deque[float]] = defaultdict(
            lambda: deque(maxlen=_RATIOS)
        )
        self._medians: dict[tuple[str, str], float] = {}

    def learn(self, job: Job, partition: str) -> None:
        asked, run_time = job.request, job.run_time or 0
        if job.state is not State.COMPLETED or run_time < _SHORTEST_RUN:
            return
        key = asked.user, asked.name, asked.time_limit, asked.cpus, asked.gpus
        before, its_run_time = self._last.pop(key, (partition, 0))
        self._last[key] = partition, run_time
        if len(self._last) > _REQUESTS:
            self._last.popitem(last=False)
        if before != partition:
            self._note((before, partition), run_time / its_run_time)
            self._note((partition, before), its_run_time / run_time)

    def stretch(self, source: str, target: str) -> float:
        """A run time in `target`, as a multiple of that in `source`. 1 until enough is known."""
        return self._medians.get((source, target), 1.0)

    def _note(self, pair: tuple[str, str], ratio: float) -> None:
        (ratios := self._ratios[pair]).append(ratio)
        if len(ratios) >= _FEWEST_RATIOS:
            self._medians[pair] = median(ratios)
