"""The prior: trees that were trained on other sites' logs, and that ship with the package."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from swhen.forest.model import Model, Tree
from swhen.jobs.errors import SwhenError
from swhen.wait.boosted.prior_inputs import PRIOR_INPUTS, prior_inputs_of
from swhen.wait.boosted.stored_trees import forest_over
from swhen.wait.samples import Floats, Indexes
from swhen.wait.serialization import pack, unpack

SHIPPED = Path(__file__).with_name("prior.npz")
VARIABLE = "SWHEN_PRIOR"
"""Names a file to take in place of the shipped one."""
_COLUMNS = "feature", "left", "missing_right", "value"


class Prior:
    def __init__(self, data: bytes) -> None:
        """Raises ValueError for data that is damaged, or was made for other features."""
        self.data = data
        parts = unpack(data, PRIOR_INPUTS, ["ends", "nodes", "sources"])
        (ends,), (sources,) = parts["ends"], parts["sources"]
        columns = (np.split(column, ends[:-1]) for column in parts["nodes"])
        trees = [Tree(*each) for each in zip(*columns, strict=True)]
        read = parts["features"][0].tolist()
        self._forest = forest_over(PRIOR_INPUTS, Model(len(read), np.float32(0), trees), read)
        self.sources: list[str] = sources.tolist()
        """The logs that it has learnt from."""

    @classmethod
    def of(cls, trees: Sequence[Tree], sources: Sequence[str]) -> Self:
        parts = {
            "ends": [np.cumsum([len(tree.value) for tree in trees])],
            "nodes": [np.concatenate([getattr(tree, name) for tree in trees]) for name in _COLUMNS],
            "sources": [np.array(sources)],
        }
        return cls(pack(PRIOR_INPUTS, parts))

    def margins(self, features: Floats, rows: Indexes, intervals: Indexes) -> NDArray[np.float32]:
        return self._forest.predict(prior_inputs_of(features, rows, intervals))


def installed_prior() -> Prior:
    return _read(Path(os.environ.get(VARIABLE) or SHIPPED))


@lru_cache(1)
def _read(path: Path) -> Prior:
    try:
        return Prior(path.read_bytes())
    except (OSError, ValueError) as error:
        raise SwhenError(f"cannot take the prior from {path}: {error}") from error
