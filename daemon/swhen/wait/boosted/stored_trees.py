"""Trees that name their inputs, so that they still serve after more inputs have been added."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from swhen.forest import Forest
from swhen.forest.model import LEAF, Model, read_model
from swhen.wait.boosted.inputs import INPUTS


@dataclass
class Trees:
    json: bytes = field(repr=False)
    inputs: tuple[str, ...] = field(repr=False)
    """Those of INPUTS that they were grown on."""

    def __post_init__(self) -> None:
        self.forest = forest_over(INPUTS, read_model(self.json), self.inputs)


def forest_over(offered: Sequence[str], model: Model, read: Sequence[str]) -> Forest:
    """For rows of `offered`, from a model that was grown on rows of `read`."""
    columns = np.array([*map(offered.index, read), LEAF], np.int32)
    trees = [replace(tree, feature=columns[tree.feature]) for tree in model.trees]
    return Forest(Model(len(offered), model.base, trees))
