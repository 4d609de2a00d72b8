"""What a history alone tells of the cluster that it came from."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from swhen.jobs.associations import JobLimits
from swhen.jobs.job import Job
from swhen.jobs.site import Partition, Site


def infer_site(known: Site, jobs: Sequence[Job]) -> Site:
    """Fills in partitions, unless Slurm has described them. A log does not state the defaults, so
    the most used partition stands for the default one, and its most used limit for its default."""
    if known.nodes:
        return known
    limits: defaultdict[str, Counter[int | None]] = defaultdict(Counter)
    requests = Counter(job.request for job in jobs)
    for request, count in requests.items():
        for name in filter(None, request.partitions):
            limits[name][request.time_limit] += count
    most_used = max(limits, key=lambda name: limits[name].total(), default=None)
    return replace(
        known,
        partitions=tuple(
            Partition(name, name == most_used, default_time=limits[name].most_common(1)[0][0])
            for name in sorted(limits)
        ),
        largest_request=JobLimits(
            *(
                max((getattr(each, name) or 0 for each in requests), default=0)
                for name in JobLimits._fields
            )
        ),
    )
