"""A site as a replay takes it, and what must be added for it to serve a log."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple, Self

from swhen.jobs.associations import AccountingLimits, Association
from swhen.jobs.site import Reservation, Site
from swhen.jobs.units import DAY
from swhen.projection.reservations import PERIODS, windows

ROOT = "root"
AssociationKey = tuple[str, str, str]
"""User, account and partition. An account's own association has only its name."""


class FairShareRules(NamedTuple):
    shares: Mapping[AssociationKey, int | None] = {}
    """None stands for `parent`. One that is not here has one share."""
    half_life: int = 7 * DAY
    """Zero if usage does not decay."""
    reset_period: str = "NONE"
    dampening: int = 1


@dataclass(frozen=True)
class ModelledSite:
    name: str
    site: Site
    limits: AccountingLimits
    fair_share: FairShareRules = field(default_factory=FairShareRules)
    unmodelled: tuple[str, ...] = ()
    """What its file has that a replay leaves out."""

    def with_users(self, owners: Iterable[tuple[str, str, str]]) -> Self:
        """Each user, account and partition gets an association, as `sacctmgr add` would make it."""
        limits = self.limits
        accounts = {ROOT: Association("normal"), **limits.accounts}
        associations = dict(limits.associations)
        for user, named, partition in owners:
            account = named.lower() or limits.default_accounts.get(user, "")
            if not limits.association(user, account, partition):
                if account and account not in accounts:
                    accounts[account] = _child_of(accounts[ROOT], ROOT)
                parent = account or ROOT
                associations[user, account, ""] = _child_of(accounts[parent], parent)
        return replace(self, limits=replace(limits, accounts=accounts, associations=associations))

    def during(self, first: int, last: int) -> Self:
        """With each turn of a repeating reservation as one of its own, under the same name."""
        turns = [turn for each in self.site.reservations for turn in _turns(each, first, last)]
        return replace(self, site=replace(self.site, reservations=tuple(turns)))


def _child_of(parent: Association, name: str) -> Association:
    """A Grp limit stays with the account, whose jobs count against it together."""
    settings = {key: most for key, most in parent.settings.items() if not key[0].startswith("Grp")}
    return parent._replace(settings=settings, parent=name)


def _turns(reservation: Reservation, first: int, last: int) -> Iterator[Reservation]:
    """One that repeats is taken to have done so for all of the log, whenever it was set up."""
    period = next((PERIODS[flag] for flag in reservation.flags if flag in PERIODS), 0)
    if not period:
        yield from [reservation] * (reservation.end > first)
        return
    flags = tuple(flag for flag in reservation.flags if flag not in PERIODS)
    length = reservation.end - reservation.start
    for start in count(first - length - (first - length - reservation.start) % period, period):
        # `windows` knows the days of the week, for the turns after the one that it is given.
        before = replace(reservation, start=start - period, end=start - period + length)
        if (start, start + length) in windows(before, 0)[:2] and start + length > first:
            yield replace(reservation, start=start, end=start + length, flags=flags)
            flags = tuple(flag for flag in flags if flag != "MAGNETIC")  # Once is enough.
        if start > last:
            return
