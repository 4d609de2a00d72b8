"""Read XGBoost's JSON model into plain arrays, refusing what the engine cannot serve."""

import json
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from swhen.forest.objectives import base_margin

LEAF = -1
MAX_FEATURES = 1 << 16


class Booster(Protocol):
    """The part of `xgboost.Booster` that the engine needs."""

    def save_raw(self, raw_format: str) -> bytearray: ...


@dataclass(frozen=True)
class Tree:
    """One entry per node, breadth first, so that a right child follows its left sibling."""

    feature: NDArray[np.int32]  # LEAF at a leaf
    left: NDArray[np.int32]  # 0 at a leaf
    missing_right: NDArray[np.bool_]
    value: NDArray[np.float32]  # the threshold of a split, or the worth of a leaf


@dataclass(frozen=True)
class Model:
    """A margin is `base` plus one leaf from each tree."""

    n_features: int
    base: np.float32
    trees: list[Tree]


def dump_booster(booster: Booster) -> bytearray:
    if not hasattr(booster, "save_raw"):
        raise TypeError(f"booster must be an xgboost.Booster, not {type(booster).__name__}")
    return booster.save_raw("json")


def read_model(text: bytes | bytearray | str) -> Model:
    """Parse what `booster.save_raw("json")` wrote; raise ValueError if corrupt or unsupported."""
    if not isinstance(text, bytes | bytearray | str):
        raise TypeError(f"model must be bytes or str, not {type(text).__name__}")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"model must be JSON, not other data ({error})") from None
    try:
        with np.errstate(all="ignore"):
            return _read_learner(document["learner"])
    except (AttributeError, LookupError, OverflowError, TypeError) as error:
        raise ValueError(f"model must follow XGBoost's schema, not break it ({error!r})") from None


def _read_learner(predictor: dict[str, Any]) -> Model:
    booster, params = predictor["gradient_booster"], predictor["learner_model_param"]
    if booster["name"] != "gbtree":
        raise ValueError(f"booster must be gbtree, not {booster['name']}")
    if "weight_drop" in booster["model"]:
        raise ValueError("booster must be gbtree, not dart")
    outputs = max(int(params["num_class"]), int(params.get("num_target", 1)))
    if outputs != 1:
        raise ValueError(f"model must have 1 output, not {outputs}")
    n_features = int(params["num_feature"])
    if not 1 <= n_features <= MAX_FEATURES:
        raise ValueError(f"model must have 1 to {MAX_FEATURES} features, not {n_features}")
    trees = booster["model"]["trees"]
    declared = int(booster["model"]["gbtree_model_param"]["num_trees"])
    if len(trees) != declared:
        raise ValueError(f"model must have the {declared} trees it declares, not {len(trees)}")
    base = base_margin(predictor["objective"]["name"], float(params["base_score"].strip("[]")))
    return Model(n_features, base, [_read_tree(tree, n_features) for tree in trees])


def _read_tree(tree: dict[str, Any], n_features: int) -> Tree:
    size = int(tree["tree_param"]["num_nodes"])

    def column(name: str, kinds: str = "i") -> NDArray[Any]:
        array = np.array(tree[name])
        if array.shape != (size,) or array.dtype.kind not in kinds:
            raise ValueError(f"{name} must be {size} numbers, not {tree[name]!r:.40}")
        return array

    lefts = column("left_children")
    order = _breadth_first(lefts.tolist(), column("right_children").tolist())
    splits = lefts[order] != LEAF
    feature = column("split_indices")[order]
    value = column("split_conditions", "if")[order].astype(np.float32)

    if column("split_type")[order][splits].any():
        raise ValueError("splits must be numerical, not categorical")
    if (unknown := feature[splits & ((feature < 0) | (feature >= n_features))]).size:
        raise ValueError(f"a split's feature must be 0 to {n_features - 1}, not {unknown[0]}")
    if np.isnan(value[splits]).any():
        raise ValueError("a threshold must be a number, not nan")
    if (unbounded := value[~splits & ~np.isfinite(value)]).size:
        raise ValueError(f"a leaf must be finite, not {unbounded[0]}")

    return Tree(
        feature=np.where(splits, feature, LEAF).astype(np.int32),
        left=np.where(splits, 2 * np.cumsum(splits) - 1, 0).astype(np.int32),
        missing_right=splits & (column("default_left", "ib")[order] == 0),
        value=value,
    )


def _breadth_first(lefts: list[int], rights: list[int]) -> list[int]:
    """List the nodes that the root reaches; pruning leaves others behind."""
    order, seen = [0], {0}
    for node in order:
        if lefts[node] == LEAF:
            continue
        for child in lefts[node], rights[node]:
            if child in seen or not 0 < child < len(lefts):
                raise ValueError(f"a child must be an unused node of its tree, not {child}")
            seen.add(child)
            order.append(child)
    return order
