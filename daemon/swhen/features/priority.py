"""The priority that a user's jobs have lately had, against others' in the partition."""

from swhen.features.extractor import UNKNOWN, FeatureExtractor, QueuedJob
from swhen.features.recent_values import RecentValues
from swhen.jobs.site import Site


class Priority(FeatureExtractor):
    """Only jobs that have started count. A request has no priority yet, and accounting keeps a
    job's last one, which has grown with a wait that was not known while the job was pending."""

    names = ("user_priority", "user_priority_rank")

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._users = RecentValues(1)
        self._partitions = RecentValues(50)

    def started(self, entry: QueuedJob) -> None:
        if entry.priority is not None and entry.queued is not None:
            request = entry.request
            self._users.note((request.user, request.qos), entry.start, entry.priority)
            self._partitions.note(request.partitions[0], entry.start, entry.priority)

    def read(self, entry: QueuedJob, now: int) -> tuple[float, float]:
        request = entry.request
        own = self._users.latest((request.user, request.qos), now)
        if own is None:
            return UNKNOWN, UNKNOWN
        _, others = self._partitions.recall(request.partitions[0], now)
        return own, sum(other <= own for other in others) / len(others) if others else UNKNOWN
