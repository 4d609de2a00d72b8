"""How many jobs wait ahead of one, and for how long they have: a wait that is not over yet."""

from swhen.cluster.gauge import UNKNOWN, Entry, Gauge, code_of
from swhen.cluster.ledger import Ledger
from swhen.jobs.site import Site

_GROUPS = ("class", "narrower", "smaller", "larger", "user", "twin")
_NO_JOBS = (0, UNKNOWN, UNKNOWN, UNKNOWN)


class Backlog(Gauge):
    """Of the jobs for the same partition and GPUs: all; those no wider; those neither wider nor
    longer; those neither narrower nor shorter. Of the user's: all, and those just like this one."""

    names = tuple(
        f"{group}_{name}"
        for group in _GROUPS
        for name in ("ahead", "oldest_age", "median_age", "youngest_age")
    )

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._queue = Ledger("queued", "class", "user", "width", "limit")

    def queued(self, entry: Entry) -> None:
        queued = entry.queued or 0
        self._queue.add(entry, queued, (queued, *_traits(entry)))

    def dequeued(self, entry: Entry) -> None:
        self._queue.remove(entry)

    def read(self, entry: Entry, now: int) -> list[float]:
        queued, classes, users, widths, limits = self._queue.rows(ahead_of=entry).values()
        its_class, user, width, limit = _traits(entry)
        rivals, own = classes == its_class, users == user
        narrower = rivals & (widths <= width)
        smaller = narrower & (limits <= limit)
        larger = rivals & (widths >= width) & (limits >= limit)

        values: list[float] = []
        for group in rivals, narrower, smaller, larger, own, own & smaller & larger:
            rows = group.nonzero()[0]
            if count := len(rows):
                ages = (max(0, now - queued.item(rows.item(at))) for at in (0, count // 2, -1))
                values += count, *ages
            else:
                values += _NO_JOBS
        return values


def _traits(entry: Entry) -> tuple[int, int, int, int]:
    request = entry.request
    its_class = f"{request.partition} {request.gpu_type}" if request.gpus else request.partition
    return code_of(its_class), code_of(request.user), request.gpus or entry.cpus, entry.limit
