"""A user's and an account's part in recent usage, which fair share holds against them."""

from collections import defaultdict
from collections.abc import Hashable

from swhen.features.extractor import LOOKBACK, FeatureExtractor, QueuedJob
from swhen.jobs.job import State
from swhen.jobs.site import Site
from swhen.jobs.units import DAY

_HALF_LIFE_DAYS = 7
"""Slurm's default for PriorityDecayHalfLife."""
_WEIGHTS = [round(1024 * 0.5 ** (age / _HALF_LIFE_DAYS)) for age in range(2 * LOOKBACK // DAY)]


class FairShare(FeatureExtractor):
    """Recent use. A job's CPU time is charged to the day of its end, and counts for four weeks."""

    names = ("user_share", "account_share")

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._usage: defaultdict[Hashable, dict[int, int]] = defaultdict(dict)

    def ended(self, entry: QueuedJob, now: int, state: State) -> None:
        if not state.is_over:
            return
        today = now // DAY
        for payer in _payers(entry):
            days = self._usage[payer]
            if today not in days:
                kept = {day: used for day, used in days.items() if today - day < len(_WEIGHTS)}
                days = self._usage[payer] = kept | {today: 0}
            days[today] += entry.cpus * max(0, now - entry.start)

    def read(self, entry: QueuedJob, now: int) -> tuple[float, float]:
        everyone, user, account = (self._decayed(payer, now // DAY) for payer in _payers(entry))
        return user / (everyone or 1), account / (everyone or 1)

    def _decayed(self, payer: Hashable, today: int) -> int:
        days, span = self._usage.get(payer, {}), len(_WEIGHTS)
        return sum(
            used * _WEIGHTS[today - day] for day, used in days.items() if 0 <= today - day < span
        )


def _payers(entry: QueuedJob) -> tuple[Hashable, ...]:
    return "everyone", ("user", entry.request.user), ("account", entry.request.account)
