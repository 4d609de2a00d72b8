"""A model of the malleable application: how it scales, and what a resize costs it."""

from bisect import bisect_left
from typing import Self

from pydantic import Field, model_validator

from swhen.evaluation.resize_study.fields import Count, Pause, Section, Time


class ResizeCost(Section):
    fixed: Pause
    send: Pause
    """For one node to send all the data. The nodes that it has share this."""
    receive: Pause
    """Likewise, for the nodes that it will have."""


class Application(Section):
    iterations: Count
    sizes: tuple[Count, ...] = Field(min_length=1, max_length=1000)
    run_times: dict[Count, Time] = Field(min_length=2)
    """By size."""
    resize: ResizeCost

    @model_validator(mode="after")
    def _takes_time(self) -> Self:
        if self.run_time(max(self.sizes)) <= 0:
            raise ValueError(f"run_times fall too fast to be carried on to {max(self.sizes)} nodes")
        return self

    def run_time(self, nodes: int) -> float:
        """Perfect scaling below the sizes given, and else Amdahl's law through the nearest two."""
        known = sorted(self.run_times)
        if nodes <= known[0]:
            return self.run_times[known[0]] * known[0] / nodes
        place = min(bisect_left(known, nodes), len(known) - 1)
        low, high = known[place - 1 : place + 1]
        parallel = (self.run_times[low] - self.run_times[high]) / (1 / low - 1 / high)
        return self.run_times[high] + parallel * (1 / nodes - 1 / high)

    def efficiency(self, nodes: int) -> float:
        return min(1, self.run_time(1) / (nodes * self.run_time(nodes)))
