"""The pending entries of a replay, in slurmctld's order as their priorities drift."""

from collections.abc import Iterable

import numpy as np

from swhen.evaluation.what_if.fair_share import FairShare
from swhen.evaluation.what_if.site_problem import SiteProblem
from swhen.evaluation.what_if.workload import Workload
from swhen.jobs.associations import PriorityWeights
from swhen.jobs.job import JobKey
from swhen.jobs.priority import Priority
from swhen.projection.queue_model import Place
from swhen.projection.queue_order import Order, Promotions, order_of
from swhen.sched.engine import Ints
from swhen.sched.problem import JobRow

_HIGHEST = 2**32 - 1
_MOST_PLANS = JobRow._fields.index("most_plans")


class PriorityQueue:
    """A job's priority is set when it arrives, and then at each PriorityCalcPeriod."""

    def __init__(self, problem: SiteProblem, workload: Workload) -> None:
        self._problem = problem
        self._least_to_plan = least_to_plan = problem.modelled.site.config.bf_min_prio_reserve
        limits, places, own = problem.modelled.limits, problem.places, problem.place_of
        self._weights = weights = limits.weights or PriorityWeights()
        self.period = max(1, weights.period) if weights.age or weights.fair_share else 0
        """Zero if no priority drifts."""
        self._fair_share = FairShare(limits, problem.modelled.fair_share, problem.origin)
        self._associations = [self._association_of(place) for place in places]
        self._billing = [self._billing_of(place) for place in places]
        standings = [self._standing_of(place) for place in places]
        ranks = {standing: rank for rank, standing in enumerate(sorted(set(standings)))}
        first_jobs = workload.firsts[problem.group_of]
        self._standing = np.array([ranks[each] for each in standings], np.int64)[own] << 32
        self._steady = np.array([_steady_part(place) for place in places], float)[own]
        self._association = np.array(self._associations, np.int64)[own]
        self._submit = workload.submits[first_jobs]
        self._eligible, self._site_factor, self._key = np.zeros((3, len(own)), np.int64)
        self._is_pending = np.zeros(len(own), bool)
        self._plans = problem.tables.jobs[:, _MOST_PLANS].copy() if least_to_plan else None
        self._order, self._added, self._has_removed = np.zeros(0, np.int64), list[int](), False
        self._calculated = 0
        self._of_shares = weights.fair_share * self._fair_share.factors(0)

    def begin_ageing(self, entries: range, now: int) -> None:
        self._eligible[entries.start : entries.stop] = now

    def add(self, entries: Iterable[int]) -> None:
        """One that is pending already is only given its priority anew."""
        for entry in entries:
            self._is_pending[entry] = True
            self._added.append(entry)

    def remove(self, entries: range) -> None:
        self._is_pending[entries.start : entries.stop] = False
        self._has_removed = True

    def set_site_factor(self, entries: range, factor: int) -> None:
        self._site_factor[entries.start : entries.stop] = factor
        self._added += (entry for entry in entries if self._is_pending[entry])

    def charge(self, entry: int, sign: int, now: int) -> None:
        """For a task that starts, with the sign 1, or ends."""
        if self._weights.fair_share:
            place = self._problem.place_of[entry]
            self._fair_share.charge(self._associations[place], sign * self._billing[place], now)

    def recalculate(self, now: int) -> bool:
        """As of the last whole period. Returns whether the order has changed."""
        if not self.period or now - self._calculated < self.period:
            return False
        before, self._calculated = self.in_order(), now - now % self.period
        if self._weights.fair_share:
            self._of_shares = self._weights.fair_share * self._fair_share.factors(self._calculated)
        if not len(before):
            return False
        self._sort(before, before)
        return self._plans is not None or not np.array_equal(before, self._order)

    def in_order(self) -> Ints:
        if self._added:
            added, self._added = np.array(list(dict.fromkeys(self._added)), np.int64), []
            added = added[self._is_pending[added]]
            self._is_pending[added] = False
            others = self._order[self._is_pending[self._order]]
            self._is_pending[added] = True
            self._sort(np.concatenate([others, added]), added)
        elif self._has_removed:
            self._order = self._order[self._is_pending[self._order]]
        self._has_removed = False
        return self._order

    def _sort(self, entries: Ints, stale: Ints) -> None:
        weights = self._weights
        total = self._steady[stale] + self._site_factor[stale]
        if weights.age and weights.max_age:
            age = np.minimum(self._calculated - self._eligible[stale], weights.max_age)
            total += weights.age / weights.max_age * np.maximum(age, 0)
        if weights.fair_share:
            total += self._of_shares[self._association[stale]]
        priority = np.minimum(np.maximum(total, 1), _HIGHEST).astype(np.int64)
        self._key[stale] = self._standing[stale] - priority
        if self._plans is not None:
            groups = self._problem.group_of[stale]
            plans = self._plans[groups] * (priority >= self._least_to_plan)
            self._problem.tables.jobs[groups, _MOST_PLANS] = plans
        self._order = entries[np.lexsort((entries, self._submit[entries], self._key[entries]))]
        if self._problem.model.preemption.by_qos:
            self._move_preemptors_up()

    def _move_preemptors_up(self) -> None:
        queued = [
            (self._problem.place(entry).resolved.demand.qos, order_of((), JobKey(at, 0, 0)))
            for at, entry in enumerate(self._order.tolist())
        ]
        moved_up = Promotions(self._problem.model.preemption.by_qos, queued).moved_up
        self._order = self._order[sorted(range(len(queued)), key=lambda at: moved_up(*queued[at]))]

    def _standing_of(self, place: Place) -> Order:
        """What counts before priority: a reservation, and the partition's tier."""
        layout = place.resolved.demand.layout
        return self._problem.model.standing(layout.partition, Priority(0), bool(layout.reservation))

    def _association_of(self, place: Place) -> int:
        demand = place.resolved.demand
        return self._fair_share.number_of(demand.user, demand.account, place.resolved.partition)

    def _billing_of(self, place: Place) -> float:
        resolver, demand = self._problem.model.resolver, place.resolved.demand
        qos = resolver.limits.qos_rules.get(demand.qos)
        return resolver.tres(demand)["billing"] * (qos.usage_factor if qos else 1)


def _steady_part(place: Place) -> int:
    """From its factors, since the total may have been raised to 1."""
    own = place.priority
    return own.association + own.job_size + own.partition + own.qos + own.tres + own.nice
