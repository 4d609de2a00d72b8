"""The trained run-time model, served by the native engine: nothing here imports XGBoost."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from swhen.forest import FixedForest
from swhen.runtime.features import NAMES, UNPOOLED_NAMES

UserLimit = tuple[str, int]
"""A user, and a time limit that they ask for, or 0 for none."""


@dataclass(frozen=True)
class Core:
    """The part that stays frozen from one day to the next. Trees are in XGBoost's JSON."""

    trees: str
    bound_trees: str
    """Their sum is log2 of the upper bound as a multiple of the reference."""
    jobs: int
    """How many jobs had ended when it was fitted."""
    until: int
    """It has seen no job that ended at or after this time."""


@dataclass(frozen=True)
class RunTimeModel:
    """The median run time is the sum of the core and recent trees, times the job's reference."""

    core: Core
    recent_trees: str
    until: int
    """Like the core's, for the recent trees."""
    partitions: tuple[str, ...]
    """A partition's place in here is the last feature. A new one counts as the first."""
    last_shift: int = 0
    """Recent trees learn from no job that ended before this time."""
    margin: float = 0.0
    """Doublings added to the upper bound, so that it held on recent jobs."""
    last_two_habits: tuple[UserLimit, ...] = ()
    """Where the last-two rule has lately beaten the trees."""
    pooled: bool = True
    """False for a model of an earlier release, which serves until the next round of training."""

    @cached_property
    def forest(self) -> FixedForest:
        return forest_of(self.core.trees, self.recent_trees)

    @cached_property
    def bound_forest(self) -> FixedForest:
        return forest_of(self.core.bound_trees)

    def to_bytes(self) -> bytes:
        fields = asdict(self)
        fields["features"] = NAMES if fields.pop("pooled") else UNPOOLED_NAMES
        return zlib.compress(json.dumps(fields).encode())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Raises ValueError for data that is damaged, or was made for other features."""
        try:
            fields = json.loads(zlib.decompress(data))
            if (names := tuple(fields.pop("features"))) not in (NAMES, UNPOOLED_NAMES):
                raise ValueError("it was trained on other features")
            nested: dict[str, Any] = {
                "pooled": names == NAMES,
                "core": Core(**fields["core"]),
                "partitions": tuple(fields["partitions"]),
                "last_two_habits": tuple(map(tuple, fields["last_two_habits"])),
            }
            model = cls(**fields | nested)
        except (zlib.error, AttributeError, KeyError, TypeError) as error:
            raise ValueError(f"it is damaged ({error})") from error
        # Built now, so that bad trees fail here and the first forecast is as quick as any.
        _ = model.forest, model.bound_forest
        return model


@lru_cache(maxsize=6)
def forest_of(*trees: str) -> FixedForest:
    """Cached, since every round of training comes back to the same core."""
    return FixedForest.from_json(*trees)


def with_partition(
    features: NDArray[np.int16], names: NDArray[np.object_], known: Sequence[str]
) -> NDArray[np.int32]:
    """Rows for the trees: the features, and the partition's index last."""
    index = {name: place for place, name in enumerate(known)}
    places = np.array([index.get(name, 0) for name in names], np.int32)
    return np.column_stack([features, places])
