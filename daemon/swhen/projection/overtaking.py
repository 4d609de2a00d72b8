"""How many jobs come while one waits, and how much of its partition goes to those that pass it.

The roll-outs hold only the jobs that are there. Where a share r of the nodes goes to later jobs of
higher priority, a wait lasts about 1 / (1 - r) times as long. The recent past gives r.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import accumulate

from swhen.jobs.job import Request
from swhen.jobs.priority import priority_of
from swhen.jobs.units import DAY, HOUR, MINUTE
from swhen.projection.queue_model import QueueModel
from swhen.projection.queue_order import Order
from swhen.runtime.draws import RunTimeDraws

SPANS = 10 * MINUTE, HOUR, DAY
"""A wait is compared with the submissions of the shortest of these that is as long. The first is
only for counting them: it is too short to show a load."""
_MOST_OF_ONE_USER, _MOST = 0.4, 0.75
"""One burst says little about the next hour, and no queue stays overloaded for good."""


class Overtaking:
    def __init__(
        self, model: QueueModel, submissions: Iterable[tuple[int, Request]], draws: RunTimeDraws
    ) -> None:
        self._model = model
        self._load: defaultdict[tuple[str, str, str, str], list[float]] = defaultdict(
            lambda: [0.0] * len(SPANS)
        )
        self._examples: dict[tuple[str, str, str, str], Request] = {}
        self._by_partition: dict[str, tuple[list[Order], list[list[float]]]] = {}
        self._cpus, self._gpus = Counter[str](), Counter[str]()
        for group in model.site.nodes:
            self._cpus.update(dict.fromkeys(group.partitions, group.count * group.cpus))
            self._gpus.update(dict.fromkeys(group.partitions, group.count * group.gpus_of("")))
        ages = Counter(
            (request, bisect_left(SPANS, model.moment - time)) for time, request in submissions
        )
        self._rates: defaultdict[str, list[float]] = defaultdict(lambda: [0.0] * len(SPANS))
        for (request, first_span), count in ages.items():
            name = request.partitions[0]
            size = max(
                (request.cpus or 1) / (self._cpus[name] or 1),
                (request.gpus or 0) / (self._gpus[name] or 1),
            )
            self._examples[key := (request.user, request.account, request.qos, name)] = request
            for at in range(first_span, len(SPANS)):
                self._load[key][at] += count * min(1, size) * draws.mean(request) / SPANS[at]
                self._rates[name][at] += count / SPANS[at]
        for partition in model.site.partitions:
            self._by_partition[partition.name] = self._ranked(partition.name)

    def share(self, partition: str, order: Order, wait: float) -> float:
        standings, loads = self._by_partition.get(partition, ([], [[0.0]] * len(SPANS)))
        ahead = bisect_left(standings, order[: len(standings[0])]) if standings else 0
        return min(_MOST, loads[max(1, _span_for(wait))][ahead])

    def arrivals(self, partition: str, wait: float) -> float:
        """How many jobs are likely to be submitted to the partition in that time."""
        rates = self._rates.get(partition)
        return rates[_span_for(wait)] * min(wait, DAY) if rates else 0

    def _ranked(self, partition: str) -> tuple[list[Order], list[list[float]]]:
        """Where each user's next job would stand, and for each span the load up to there."""
        model, common = self._model, Counter[str]()
        for group in model.site.nodes_of(partition):
            common.update(dict.fromkeys(group.partitions, group.count * group.cpus))
        ranked = []
        for key, loads in self._load.items():
            if overlap := common[name := key[-1]] / (self._cpus[partition] or 1):
                request = self._examples[key]._replace(partition=name)
                priority = priority_of(request, 0, model.site, model.resolver.limits)
                shares = [min(_MOST_OF_ONE_USER, load * overlap) for load in loads]
                ranked.append((model.standing(name, priority, False), shares))
        ranked.sort()
        totals = [
            [0.0, *accumulate(shares[at] for _, shares in ranked)] for at in range(len(SPANS))
        ]
        return [standing for standing, _ in ranked], totals


def _span_for(wait: float) -> int:
    return bisect_left(SPANS, min(wait, SPANS[-1]))
