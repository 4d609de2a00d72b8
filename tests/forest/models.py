"""Random models in XGBoost's JSON, and rows that land on and beside their thresholds."""

import json
from functools import cache

import numpy as np
import xgboost
from hypothesis import settings

seeded = settings(max_examples=40, deadline=None, derandomize=True, database=None)


@cache
def _template():
    data = xgboost.DMatrix(np.zeros((2, 1)), [0, 1])
    return xgboost.train({"nthread": 1}, data, 0).save_raw("json")


def _tree(random, number, n_leaves, n_features, thresholds):
    size = 2 * n_leaves - 1
    left, right, parents = np.full(size, -1), np.full(size, -1), np.full(size, 2**31 - 1)
    leaves = [0]
    for child in range(1, size, 2):
        node = leaves.pop(random.integers(len(leaves)))
        left[node], right[node], parents[child : child + 2] = child, child + 1, node
        leaves += [child, child + 1]
    values = np.where(left < 0, random.normal(size=size), random.choice(thresholds, size))
    shape = {"num_nodes": size, "num_feature": n_features, "num_deleted": 0, "size_leaf_vector": 1}
    return {
        "id": number,
        "tree_param": {name: str(value) for name, value in shape.items()},
        "left_children": left.tolist(),
        "right_children": right.tolist(),
        "parents": parents.tolist(),
        "split_indices": random.integers(n_features, size=size).tolist(),
        "split_conditions": values.astype(np.float32).tolist(),
        "default_left": random.integers(2, size=size).tolist(),
        "split_type": [0] * size,
        **{name: [1.0] * size for name in ("base_weights", "loss_changes", "sum_hessian")},
        **{f"categories{name}": [] for name in ("", "_nodes", "_segments", "_sizes")},
    }


def random_model(random, n_trees, most_leaves, n_features, thresholds):
    """The first tree has exactly `most_leaves` leaves, and the others up to that many."""
    document = json.loads(_template())
    learner = document["learner"]
    learner["learner_model_param"].update(num_feature=str(n_features), base_score="[7.5E-1]")
    model = learner["gradient_booster"]["model"]
    sizes = [most_leaves, *random.integers(1, most_leaves + 1, n_trees)][:n_trees]
    model["trees"] = [_tree(random, i, n, n_features, thresholds) for i, n in enumerate(sizes)]
    model["gbtree_model_param"]["num_trees"] = str(n_trees)
    model.update(tree_info=[0] * n_trees, iteration_indptr=list(range(n_trees + 1)))
    return json.dumps(document)


def margins(model, rows):
    booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(model, "ascii"))
    return booster.inplace_predict(rows.astype(np.float32), predict_type="margin")


def spell_out(rows, values):
    """The rows that a sweep stands for."""
    return np.column_stack([rows.repeat(len(values), 0), np.tile(values, len(rows))])
