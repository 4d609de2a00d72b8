"""Whether a job that lists several partitions would clearly do better in one of them.

Left alone, it takes the first partition that can start it, however slow that is.
"""

from collections.abc import Mapping
from typing import NamedTuple

_CLEARLY = 0.8
"""A choice must cost at most this share of what the first start does."""
_AS_GOOD = 1.05
_DELAYED_SHARE = 0.25
"""Of the jobs that wait in a partition, about so many are set back by a newcomer's work."""


class Outlook(NamedTuple):
    """How a job would fare in one partition."""

    wait: float
    """By the scheduler model. Infinite if no start is in sight."""
    run_time: float
    waiting_jobs: int = 0

    def cost(self, share: float) -> float:
        """Its time to finish, and what it adds to the waits of others."""
        return self.wait + self.run_time * (1 + _DELAYED_SHARE * share * self.waiting_jobs)


class Choice(NamedTuple):
    first: str
    """Where it would start first. Of equals, Slurm tries the first listed."""
    better: list[str]
    """The partitions that are clearly better than that, and about as good as the best."""
    gain: float


def choose(outlooks: Mapping[str, Outlook], shares: Mapping[str, float]) -> Choice:
    """A slower partition than the first is never chosen: the job might outrun its limit there."""
    first = min(outlooks, key=lambda name: outlooks[name].wait)
    costs = {
        name: outlook.cost(shares[name])
        for name, outlook in outlooks.items()
        if outlook.run_time <= outlooks[first].run_time
    }
    least = min(costs.values())
    bar = min(_AS_GOOD * least, _CLEARLY * costs[first])
    return Choice(first, [name for name in costs if costs[name] < bar], costs[first] - least)
