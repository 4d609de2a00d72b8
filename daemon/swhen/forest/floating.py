"""A forest on float32 features, which gives XGBoost's own margins."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from swhen.forest._engine import Engine
from swhen.forest.loading import pack
from swhen.forest.model import Booster, Model, dump_booster, read_model


class Forest:
    """An immutable model that any number of threads may call at once.

    Build one with `from_json` or `from_xgboost`. With `portable`, it never uses AVX2.
    """

    def __init__(self, model: Model, *, portable: bool = False) -> None:
        self.n_features = model.n_features
        self.n_trees = len(model.trees)
        nodes, sizes = pack(model.trees, [tree.value.view(np.int32) for tree in model.trees])
        base = int(model.base.view(np.int32))
        self._engine = Engine(nodes, sizes, self.n_features, base, fixed=False, portable=portable)

    @classmethod
    def from_json(cls, model: bytes | bytearray | str, *, portable: bool = False) -> Self:
        """Load `booster.save_raw("json")`. A corrupt or unsupported model raises ValueError."""
        return cls(read_model(model), portable=portable)

    @classmethod
    def from_xgboost(cls, booster: Booster, *, portable: bool = False) -> Self:
        """Load every tree of an `xgboost.Booster`."""
        return cls.from_json(dump_booster(booster), portable=portable)

    def predict(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return one raw margin per row, base score included. NaN is a missing value."""
        return self._engine.predict(rows)

    def sweep(self, rows: NDArray[np.float32], values: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return the margin of each row with each of `values` as its last feature.

        `rows` holds the other features. The result has shape (len(rows), len(values)).
        """
        return self._engine.sweep(rows, values)
