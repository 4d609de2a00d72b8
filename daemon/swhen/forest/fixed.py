"""A forest in integers only: the specification that hardware must match to the bit."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from swhen.forest._engine import Engine
from swhen.forest.loading import pack
from swhen.forest.model import LEAF, Booster, Model, Tree, dump_booster, read_model

NODE = np.dtype([("value", "<i4"), ("feature", "<u2"), ("left", "u1"), ("right", "u1")])
_INT32 = np.iinfo(np.int32)


class FixedForest:
    """The sum of one or more models, on int32 features, in Q16.16.

    Build one with `from_json` or `from_xgboost`. A sum is `base` plus one leaf from each tree of
    `table`, a read-only (MAX_TREES, MAX_NODES) array of `NODE`. A node whose `left` is 0 is a leaf
    worth `value`; any other leads to `left` if `row[feature] < value`, and else to `right`.
    """

    MAX_TREES = 128
    MAX_NODES = 64
    ONE = 1 << 16

    def __init__(self, models: Sequence[Model], *, portable: bool = False) -> None:
        _check_fit(models)
        trees = [tree for model in models for tree in model.trees]
        words = [_quantise(tree) for tree in trees]
        bases = _to_q16(np.array([model.base for model in models]), "a base score")

        self.n_features = models[0].n_features
        self.n_trees = len(trees)
        self.base = int(bases.sum(dtype=np.int64))
        self.table = _tabulate(trees, words)
        self._engine = Engine(
            *pack(trees, words), self.n_features, self.base, fixed=True, portable=portable
        )

    @classmethod
    def from_json(cls, *models: bytes | bytearray | str, portable: bool = False) -> Self:
        """Load XGBoost JSON models whose margins add, each with its own base score."""
        return cls([read_model(model) for model in models], portable=portable)

    @classmethod
    def from_xgboost(cls, *boosters: Booster, portable: bool = False) -> Self:
        """Load `xgboost.Booster`s whose margins add, each with its own base score."""
        return cls.from_json(*map(dump_booster, boosters), portable=portable)

    def predict(self, rows: NDArray[np.int32]) -> NDArray[np.int64]:
        """Return one exact sum per row. Divided by `ONE`, it is the margin."""
        return self._engine.predict(rows)

    def sweep(self, rows: NDArray[np.int32], values: NDArray[np.int32]) -> NDArray[np.int64]:
        """Return the sum for each row with each of `values` as its last feature.

        `rows` holds the other features. The result has shape (len(rows), len(values)).
        """
        return self._engine.sweep(rows, values)


def _check_fit(models: Sequence[Model]) -> None:
    if not models:
        raise ValueError("a fixed-point forest must have at least 1 model, not 0")
    if len(widths := sorted({model.n_features for model in models})) > 1:
        raise ValueError(f"models must have the same number of features, not {widths}")
    sizes = [len(tree.value) for model in models for tree in model.trees]
    if len(sizes) > FixedForest.MAX_TREES:
        raise ValueError(
            f"a fixed-point forest must have at most {FixedForest.MAX_TREES} trees, "
            f"not {len(sizes)}"
        )
    if max(sizes, default=0) > FixedForest.MAX_NODES:
        raise ValueError(
            f"a fixed-point tree must have at most {FixedForest.MAX_NODES} nodes, not {max(sizes)}"
        )


def _quantise(tree: Tree) -> NDArray[np.int32]:
    """Round leaves to Q16.16 and thresholds up: for a whole x, x < t just when x < ceil(t)."""
    words = np.ceil(tree.value, dtype=np.float64).clip(_INT32.min, _INT32.max).astype(np.int32)
    leaves = tree.feature == LEAF
    words[leaves] = _to_q16(tree.value[leaves], "a leaf")
    return words


def _to_q16(values: NDArray[np.float32], what: str) -> NDArray[np.int32]:
    scaled = np.rint(values.astype(np.float64) * FixedForest.ONE)
    if (outside := values[(scaled < _INT32.min) | (scaled > _INT32.max)]).size:
        raise ValueError(f"{what} must be in [-32768, 32768) to fit Q16.16, not {outside[0]:g}")
    return scaled.astype(np.int32)


def _tabulate(trees: Sequence[Tree], words: Sequence[NDArray[np.int32]]) -> NDArray[np.void]:
    table = np.zeros((FixedForest.MAX_TREES, FixedForest.MAX_NODES), NODE)
    for index, (tree, values) in enumerate(zip(trees, words, strict=True)):
        nodes, splits = table[index, : len(values)], tree.feature != LEAF
        nodes["value"] = values
        nodes["feature"] = np.where(splits, tree.feature, 0)
        nodes["left"] = tree.left
        nodes["right"] = tree.left + splits
    table.flags.writeable = False
    return table
