"""Hand trees to the C engine, in the layout of `struct source_node` in native/forest.h."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from swhen.forest.model import Tree


def pack(
    trees: Sequence[Tree], words: Sequence[NDArray[np.int32]]
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Return all nodes end to end, with `words` as their values, and the size of each tree."""
    tables = [
        np.column_stack([tree.feature, tree.left, tree.missing_right, values])
        for tree, values in zip(trees, words, strict=True)
    ]
    nodes = np.concatenate([np.empty((0, 4), np.int32), *tables])
    return nodes, np.array([len(table) for table in tables], np.int32)
