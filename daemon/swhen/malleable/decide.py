"""The one decision, for the daemon and the simulator alike. It changes nothing."""

from swhen.malleable import paper
from swhen.malleable.candidate import Candidate
from swhen.malleable.forecast import forecast
from swhen.malleable.settings import Policy, Settings
from swhen.malleable.view import Decision, Partition

_POLICIES = {
    Policy.ALWAYS_GROW: paper.always_grow,
    Policy.PAR_EFFICIENCY: paper.par_efficiency,
    Policy.FORECAST: forecast,
}


def decide(job: Candidate, partition: Partition, settings: Settings) -> Decision:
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
    return _POLICIES[settings.policy](job, partition, settings)
