"""How far a job would take the cluster, its partition, account and user past their recent peaks.

This finds capacities and quotas that nobody has stated.
"""

from collections import defaultdict
from collections.abc import Hashable

from swhen.features.extractor import LOOKBACK, FeatureExtractor, QueuedJob
from swhen.features.peak import PeakTracker
from swhen.jobs.job import State
from swhen.jobs.site import Site
from swhen.jobs.units import DAY, HOUR

_SCOPES = ("sys_cpus", "class_cpus", "account_cpus", "user_cpus", "user_jobs", "user_gpus")
_SPANS = {"hour": HOUR, "day": DAY, "weeks": LOOKBACK}
_UNUSED = PeakTracker()

_Claims = tuple[tuple[Hashable, int], ...]


class Headroom(FeatureExtractor):
    """For each scope, what would be left under the peak of the last hour, day and fortnight. The
    waiting jobs of an account or a user count as if they ran."""

    names = tuple(f"{scope}_room_{span}" for scope in _SCOPES for span in _SPANS)

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._levels: defaultdict[Hashable, PeakTracker] = defaultdict(PeakTracker)
        self._waiting: defaultdict[Hashable, int] = defaultdict(int)

    def queued(self, entry: QueuedJob) -> None:
        for scope, amount in _on_quotas(entry):
            self._waiting[scope] += amount

    def dequeued(self, entry: QueuedJob) -> None:
        for scope, amount in _on_quotas(entry):
            self._waiting[scope] -= amount

    def started(self, entry: QueuedJob) -> None:
        for scope, amount in _on_hardware(entry) + _on_quotas(entry):
            self._levels[scope].change(amount, entry.start)

    def ended(self, entry: QueuedJob, now: int, state: State) -> None:
        for scope, amount in _on_hardware(entry) + _on_quotas(entry):
            self._levels[scope].change(-amount, now)

    def read(self, entry: QueuedJob, now: int) -> list[float]:
        values: list[float] = []
        for scope, amount in _on_hardware(entry) + _on_quotas(entry):
            level = self._levels.get(scope, _UNUSED)
            wanted = level.value + self._waiting.get(scope, 0) + amount
            for span in _SPANS.values():
                values.append(level.peak(now - span) - wanted)
        return values


def _on_hardware(entry: QueuedJob) -> _Claims:
    return ("sys", entry.cpus), (("class", entry.request.partitions[0]), entry.cpus)


def _on_quotas(entry: QueuedJob) -> _Claims:
    request, cpus = entry.request, entry.cpus
    return (
        (("account", request.account), cpus),
        (("user_cpus", request.user), cpus),
        (("user_jobs", request.user), 1),
        (("user_gpus", request.user), request.gpus or 0),
    )
