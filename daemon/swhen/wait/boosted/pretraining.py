"""Training the prior. Every site counts the same, however many jobs its log has."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from swhen.forest.model import read_model
from swhen.wait.boosted.hazards import trials_of
from swhen.wait.boosted.prior import Prior
from swhen.wait.boosted.prior_inputs import prior_inputs_of
from swhen.wait.boosted.trees import grow_prior
from swhen.wait.samples import Floats, Mask, Samples
from swhen.wait.sampling import recency

_TRIALS_OF_A_SITE = 80_000


class SiteTrials(NamedTuple):
    inputs: NDArray[np.float32]
    started: Mask
    weight: Floats

    @classmethod
    def of(cls, samples: Samples) -> Self:
        """Here an old job is worth as much as a new one."""
        ageless = replace(samples, weight=samples.weight / recency(samples.now - samples.seen))
        row, interval, started, weight = trials_of(ageless, _TRIALS_OF_A_SITE)
        inputs = prior_inputs_of(samples.features, row, interval)
        return cls(inputs, started, weight * _TRIALS_OF_A_SITE / weight.sum())


def pretrain(sites: Mapping[str, SiteTrials]) -> Prior:
    inputs, started, weight = map(np.concatenate, zip(*sites.values(), strict=True))
    return Prior.of(read_model(grow_prior(inputs, started, weight)).trees, list(sites))
