"""The one decision, for the daemon and the simulator alike. It changes nothing."""

import math

from swhen.resize import baseline_policies
from swhen.resize.candidate import NO_ROOM, Candidate
from swhen.resize.forecast_policy import forecast
from swhen.resize.settings import ResizePolicy, ResizeSettings
from swhen.resize.types import PartitionLoad, ResizeDecision

_POLICIES = {
    ResizePolicy.ALWAYS_GROW: baseline_policies.always_grow,
    ResizePolicy.PAR_EFFICIENCY: baseline_policies.par_efficiency,
    ResizePolicy.FORECAST: forecast,
}


def decide(job: Candidate, partition: PartitionLoad, settings: ResizeSettings) -> ResizeDecision:
    point = job.point
    if point.iterations_left == 0:
        return job.stay("it has no work left")
    if not point.iterations or point.nodes not in job.profile.paces:
        return job.stay("nothing has been measured at this size yet")
    if point.iterations < point.nodes:
        return job.stay(
            f"it has run {point.iterations} of the {point.nodes} iterations due between resizes",
            (point.nodes - point.iterations) * job.profile.pace(point.nodes),
        )
    decision = _POLICIES[settings.policy](job, partition, settings)
    if decision.reason == NO_ROOM and job.limits.why_no_more:
        is_at_the_limit = not job.larger(job.limits.max_nodes, math.inf)
        return (
            job.stay(f"it can grow no further: {job.limits.why_no_more}")
            if is_at_the_limit
            else decision
        )
    return decision
