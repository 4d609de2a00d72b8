"""How long a job that is being submitted would wait in each of its partitions, by the roll-outs."""

from collections.abc import Sequence
from statistics import median_low

from swhen.jobs.forecast import NoStartError
from swhen.jobs.job import Request
from swhen.jobs.submission import Submission
from swhen.projection.new_jobs import new_job
from swhen.service.queue.cache import QueueSnapshot

_ROLL_OUTS = 3
"""The plugin is waiting, so only the first few are asked."""


def expected_waits(
    submission: Submission, requests: Sequence[Request], snapshot: QueueSnapshot
) -> dict[str, float]:
    """Empty if the model cannot tell for one of them: a choice would then be a guess."""
    if not (projection := snapshot.projection):
        return {}
    waits, timelines = {}, projection.futures.timelines[:_ROLL_OUTS]
    for request in requests:
        job = new_job(submission._replace(partition=request.partition), request, snapshot.now)
        try:
            prospect = projection.of_new_job([job], timelines)
        except NoStartError:
            return {}
        if prospect.unmodelled:
            return {}
        start = median_low(prospect.starts.tolist())
        waits[request.partition] = max(0, start - (snapshot.now - projection.moment))
    return waits
