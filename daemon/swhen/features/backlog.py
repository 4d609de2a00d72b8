"""How many jobs wait ahead of one, and for how long they have: a wait that is not over yet."""

from swhen.features import _scans
from swhen.features.extractor import UNKNOWN, FeatureExtractor, QueuedJob, code_of
from swhen.features.job_columns import JobColumns
from swhen.jobs.site import Site

_GROUPS = ("class", "narrower", "smaller", "larger", "user", "twin")
_COLUMNS = ("queued", "class", "user", "width", "limit")
_NO_JOBS = (0, UNKNOWN, UNKNOWN, UNKNOWN)


class Backlog(FeatureExtractor):
    """Of the jobs for the same partition and GPUs: all; those no wider; those neither wider nor
    longer; those neither narrower nor shorter. Of the user's: all, and those just like this one."""

    names = tuple(
        f"{group}_{name}"
        for group in _GROUPS
        for name in ("ahead", "oldest_age", "median_age", "youngest_age")
    )

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._queue = JobColumns(*_COLUMNS)

    def queued(self, entry: QueuedJob) -> None:
        queued = entry.queued or 0
        self._queue.add(entry, queued, (queued, *_traits(entry)))

    def dequeued(self, entry: QueuedJob) -> None:
        self._queue.remove(entry)

    def read(self, entry: QueuedJob, now: int) -> list[float]:
        columns, ahead = self._queue.columns(_COLUMNS), self._queue.count_ahead(entry)
        values: list[float] = []
        for count, first, middle, last in _scans.backlog(columns, ahead, _traits(entry)):
            ages = max(0, now - first), max(0, now - middle), max(0, now - last)
            values += (count, *ages) if count else _NO_JOBS
        return values


def _traits(entry: QueuedJob) -> tuple[int, int, int, int]:
    request = entry.request
    its_class = f"{request.partition} {request.gpu_type}" if request.gpus else request.partition
    return code_of(its_class), code_of(request.user), request.gpus or entry.cpus, entry.limit
