"""Each association's usage as it grows and decays, and the fair-share factor that follows."""

import math
from collections.abc import Callable
from datetime import date, timedelta

import numpy as np
from numpy.typing import NDArray

from swhen.evaluation.what_if.site import ROOT, AssociationKey, FairShareRules
from swhen.jobs.associations import AccountingLimits

Floats = NDArray[np.float64]
RESET_PERIODS: dict[str, Callable[[date], object]] = {
    "DAILY": lambda day: day,
    "WEEKLY": lambda day: day - timedelta(day.isoweekday() % 7),
    "MONTHLY": lambda day: (day.year, day.month),
    "QUARTERLY": lambda day: (day.year, (day.month - 1) // 3),
    "YEARLY": lambda day: day.year,
}
"""For each PriorityUsageResetPeriod, what the days of one period have in common."""


class FairShare:
    """Users' associations are numbered first, then the accounts, and the root last."""

    def __init__(self, limits: AccountingLimits, rules: FairShareRules, origin: int) -> None:
        """Times are from `origin`, at which nobody has used anything."""
        self._rules, self._origin, self._users = rules, origin, len(limits.associations)
        self._is_fair_tree = not (limits.weights and "NO_FAIR_TREE" in limits.weights.flags)
        accounts = [name for name in limits.accounts if name != ROOT]
        keys = [*limits.associations, *(("", name, "") for name in (*accounts, ROOT))]
        self._numbers = {key: number for number, key in enumerate(limits.associations)}
        places = {name: number for number, name in enumerate((*accounts, ROOT), self._users)}
        self._root = len(keys) - 1

        def parent_of(account: str) -> int:
            """An account whose shares are `parent` hands its children to the one above it."""
            above = (a for a in limits.lineage(account) if self._share(("", a, "")) is not None)
            return places.get(next(above, ROOT), self._root)

        every = [*limits.associations.values(), *(limits.accounts[name] for name in accounts)]
        self._parents = np.array([*(parent_of(each.parent) for each in every), self._root])
        shares = np.array([self._share(key) or 0 for key in keys[:-1]] + [0], float)
        self._shares = _ratio(shares, np.bincount(self._parents, shares)[self._parents])
        """Of those of its level."""
        self._follows_parent = np.array([self._share(key) is None for key in keys])
        self._paths = self._find_paths()
        self._rate = math.log(2) / rules.half_life if rules.half_life else 0.0
        self._usage, self._running, self._since = np.zeros((3, self._users))
        self._period = self._period_at(0)

    def number_of(self, user: str, account: str, partition: str) -> int:
        """That of the association which `AccountingLimits.association` finds."""
        keys = ((name, account, p) for name in (user, user.lower()) for p in (partition, ""))
        return next(self._numbers[key] for key in keys if key in self._numbers)

    def charge(self, association: int, billing: float, now: int) -> None:
        """From now on it is charged so much more each second, or less."""
        elapsed = now - self._since[association]
        left = math.exp(-self._rate * elapsed)
        gained = self._running[association] * ((1 - left) / self._rate if self._rate else elapsed)
        self._usage[association] = self._usage[association] * left + gained
        self._running[association] = max(0, self._running[association] + billing)
        self._since[association] = now

    def factors(self, now: int) -> Floats:
        """From 0 to 1 for each user's association, at a time that is not before any charge."""
        if self._period != (period := self._period_at(now)):
            self._period, self._usage[:], self._since[:] = period, 0, now
        elapsed = now - self._since
        left = np.exp(-self._rate * elapsed)
        own = self._usage * left + self._running * (
            (1 - left) / self._rate if self._rate else elapsed
        )
        on_paths = np.tile(own, len(self._paths))
        usage = np.bincount(self._paths.ravel(), on_paths, self._root + 2).astype(float)
        usage[self._root] = own.sum()
        return self._fair_tree(usage[:-1]) if self._is_fair_tree else self._classic(usage[:-1])

    def _fair_tree(self, usage: Floats) -> Floats:
        """Users rank by shares over usage at each level from the root. Equals share a rank."""
        used = _ratio(usage, usage[self._parents])
        level = np.where(used > 0, _ratio(self._shares, used), np.where(self._shares, np.inf, 0))
        level[self._follows_parent] = np.inf
        levels = np.append(level, np.inf)[self._paths]
        order = np.lexsort(-levels[::-1])
        ranked = levels[:, order]
        is_new = np.append(True, (ranked[:, 1:] != ranked[:, :-1]).any(axis=0))
        factors = np.empty(self._users)
        factors[order] = 1 - np.maximum.accumulate(np.arange(self._users) * is_new) / self._users
        return factors

    def _classic(self, usage: Floats) -> Floats:
        """2 ** -(U / S), where each association's U is drawn towards its parent's by its share."""
        used = _ratio(usage, usage[self._root])
        effective, shares = np.zeros(self._users), np.ones(self._users)
        for depth, row in enumerate(self._paths):
            counts = np.append(~self._follows_parent, False)[row]
            own = row[counts]
            drawn = (effective[counts] - used[own]) * self._shares[own] if depth else 0
            effective[counts] = used[own] + drawn
            shares[counts] *= self._shares[own]
        return np.where(shares > 0, 2 ** -(_ratio(effective, shares) / self._rules.dampening), 0)

    def _find_paths(self) -> NDArray[np.int64]:
        """A column for each user: from a child of the root down to it, then one past the root."""
        paths = []
        for user in range(self._users):
            path = [user]
            while (parent := int(self._parents[path[0]])) != self._root:
                path.insert(0, parent)
            paths.append(path)
        depth = max(map(len, paths))
        return np.array([path + [self._root + 1] * (depth - len(path)) for path in paths]).T.copy()

    def _share(self, key: AssociationKey) -> int | None:
        return self._rules.shares.get(key, 1)

    def _period_at(self, now: int) -> object:
        of_day = RESET_PERIODS.get(self._rules.reset_period)
        return of_day and of_day(date.fromtimestamp(self._origin + now))


def _ratio(parts: Floats, wholes: Floats) -> Floats:
    """Zero where the whole is."""
    return np.divide(parts, wholes, out=np.zeros(len(parts)), where=wholes > 0)
