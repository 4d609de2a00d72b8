"""The order of slurmctld's queue.

Slurm compares two jobs by whether one's QOS preempts the other's, and only if neither does by
reservation, tier, priority and age. So a job that preempts goes before the first job that it could
preempt, and otherwise keeps its turn.
"""

from collections.abc import Iterable, Mapping, Set

from swhen.jobs.job import JobKey

Order = tuple[int, ...]
"""Sorts as the queue does. That of a job that was moved up ends with the one that it had."""
EXPEDITED = -1
"""The first part of the order of a job whose requeue is expedited."""
_STAYS, _GOES_BEFORE = 0, -1


def order_of(standing: Order, key: JobKey) -> Order:
    return *standing, *key, _STAYS


def is_ahead_only_by_preempting(other: Order, own: Order) -> bool:
    length = min(len(other), len(own))
    return other[-length:] > own[-length:]


class Promotions:
    def __init__(
        self, preempts: Mapping[str, Set[str]], queued: Iterable[tuple[str, Order]] = ()
    ) -> None:
        """`queued` has each pending job's QOS and order."""
        self._first_preemptee: dict[str, Order] = {}
        first: dict[str, Order] = {}
        for qos, order in queued if preempts else ():
            first[qos] = min(order, first.get(qos, order))
        for _ in preempts:  # Each round settles one more link of a chain.
            for qos, others in preempts.items():
                if orders := [self.moved_up(each, first[each]) for each in first.keys() & others]:
                    self._first_preemptee[qos] = min(orders)

    def moved_up(self, qos: str, order: Order) -> Order:
        first = self._first_preemptee.get(qos, order)
        return (*first[:-1], _GOES_BEFORE, *order) if first < order else order
