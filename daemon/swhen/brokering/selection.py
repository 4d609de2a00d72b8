"""Choosing a queue by a deadline for the start, by odds, or by both (Jancauskas et al.)."""

import math
from collections.abc import Sequence

from swhen.jobs.brokering import Queue, Selection
from swhen.jobs.errors import SwhenError
from swhen.jobs.wording import percent, span


def select_queue(
    queues: Sequence[Queue], deadline: float | None = None, probability: float | None = None
) -> Selection:
    """`deadline` is in seconds from now. Of equally good queues the first is chosen."""
    if deadline is not None and not 0 < deadline < math.inf:
        raise SwhenError(f"a deadline must be above 0 seconds, not {deadline}")
    if probability is not None and not 0 < probability <= 1:
        raise SwhenError(f"a probability must be above 0 and at most 1, not {probability}")
    considered = tuple(queues)
    curves = [(queue, queue.forecast.wait) for queue in queues if queue.forecast.wait]
    if not curves:
        return Selection("no queue has odds for the job", queues=considered)

    if deadline is not None:
        best, curve = max(curves, key=lambda pair: pair[1].probability_within(deadline))
        odds = curve.probability_within(deadline)
        finding = (
            f"{label(best)} has the best odds of a start within {span(deadline)}, {percent(odds)}"
        )
        if probability is not None and odds < probability:
            return Selection(f"no queue reaches {probability:.0%}: {finding}", queues=considered)
        return Selection(finding, best, odds, deadline, considered)

    if probability is not None:
        best, curve = min(curves, key=lambda pair: pair[1].wait_at(probability) or math.inf)
        if (wait := curve.wait_at(probability)) is None:
            return Selection(f"no queue's odds ever reach {probability:.0%}", queues=considered)
        finding = f"{label(best)} has the shortest wait at {probability:.0%}, {span(wait)}"
        return Selection(finding, best, probability, wait, considered)

    return Selection("neither a deadline nor odds were given to choose by", queues=considered)


def label(queue: Queue) -> str:
    request = queue.forecast.request
    return "/".join(filter(None, [queue.site, request and request.partition])) or "the queue"
