"""What an administrator may tune. The thresholds are ours, not the MPI malleability study's."""

import math
from dataclasses import dataclass
from enum import StrEnum

from swhen.jobs.errors import SwhenError
from swhen.jobs.units import MINUTE


class ResizePolicy(StrEnum):
    ALWAYS_GROW = "always-grow"
    PAR_EFFICIENCY = "par-efficiency"
    FORECAST = "forecast"


@dataclass(frozen=True)
class ResizeSettings:
    policy: ResizePolicy = ResizePolicy.FORECAST
    shrink_below: float = 0.75
    """A job less efficient than this makes room for waiting ones, except under always-grow."""
    grow_above: float = 0.85
    """Under par-efficiency, a job more efficient than this takes idle nodes."""
    wait_ratio: float = 3.5
    """Under forecast, a job gives up nodes to end a wait that is so many times its own loss."""
    max_cost: float = 5 * MINUTE
    """A resize that has taken longer is not ordered again. Only always-grow pays any cost."""
    grant_seconds: float = MINUTE
    """How long a job has to carry out a resize, beyond what that resize has taken it before."""

    def __post_init__(self) -> None:
        if not 0 <= self.shrink_below <= self.grow_above <= 1:
            raise SwhenError(
                "the efficiencies must keep to 0 <= shrink_below <= grow_above <= 1, "
                f"not {self.shrink_below} and {self.grow_above}"
            )
        if not 0 < self.wait_ratio < math.inf:
            raise SwhenError(f"wait_ratio must be over 0, not {self.wait_ratio}")
        if not self.max_cost >= 0:
            raise SwhenError(f"max_cost must be 0 seconds or more, not {self.max_cost}")
        if not self.grant_seconds > 0:
            raise SwhenError(f"grant_seconds must be over 0, not {self.grant_seconds}")
