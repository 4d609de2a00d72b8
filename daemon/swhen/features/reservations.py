"""The reservations that stand in a job's way."""

from swhen.features.extractor import UNKNOWN, FeatureExtractor, QueuedJob


class Reservations(FeatureExtractor):
    """The nodes reserved now, and the largest reservation that the job would run into if it
    started now and took all of its limit. Such a job may have to wait for its end."""

    names = (
        *("reserved_nodes", "clash_nodes", "clash_is_maintenance"),
        *("clash_starts_in", "clash_ends_in"),
    )

    def read(self, entry: QueuedJob, now: int) -> tuple[int, ...]:
        end = now + entry.limit
        clashes = [each for each in self.site.reservations if each.end > now and each.start < end]
        if not clashes:
            return 0, 0, 0, UNKNOWN, UNKNOWN
        worst = max(clashes, key=lambda each: (each.nodes, -each.start, each.end))
        return (
            sum(each.nodes for each in clashes if each.start <= now),
            *(worst.nodes, int(worst.is_maintenance), max(0, worst.start - now), worst.end - now),
        )
