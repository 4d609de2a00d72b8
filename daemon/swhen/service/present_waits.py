"""What the roll-outs expect for the jobs that are waiting now, for a site's dashboards."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from swhen.projection.projection import Projection

NO_GPU, ANY_GPU = "none", "any"


class PresentWait(NamedTuple):
    partition: str
    gpu_type: str
    jobs: int
    """An array counts as one."""
    median: float
    """Of their waits in all, from becoming eligible to their likely start."""
    longest: float


def present_waits(projection: Projection) -> list[PresentWait]:
    """A job counts in each partition that it lists. One that is held, waits for another or has no
    start in sight does not count. Where none waits, the row has zeros."""
    model, waits = projection.model, defaultdict[tuple[str, str], list[float]](list)
    for group in model.site.nodes:
        for partition in group.partitions:
            for kind in NO_GPU, *(kind or ANY_GPU for kind in group.gpus):
                waits[partition, kind] = []
    starts = np.sort(projection.futures.starts, axis=0)[len(projection.futures.starts) // 2]
    for place in model.places:
        job, start = (
            model.groups[place.group][0],
            starts[model.problem.jobs[place.group].first_task],
        )
        if job.queued_at and job.queued_at <= projection.moment and start < np.inf:
            kind = (job.request.gpu_type or ANY_GPU) if job.request.gpus else NO_GPU
            waits[place.resolved.partition, kind].append(projection.moment + start - job.queued_at)
    return [
        PresentWait(*key, len(each), float(np.median(each or [0])), float(max(each, default=0)))
        for key, each in sorted(waits.items())
    ]
