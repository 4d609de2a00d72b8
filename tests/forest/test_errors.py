"""Bad arrays and bad models raise; odd layouts are handled."""

import json
import re

import numpy as np
import pytest
import xgboost
from numpy.testing import assert_array_equal

from forest.models import random_model
from swhen.forest import Forest, _engine

MODEL = random_model(np.random.default_rng(0), 1, 2, 3, [0.5])
ROWS = np.random.default_rng(0).random((20, 3), np.float32)


def raises(error, message):
    return pytest.raises(error, match=f"^{re.escape(message)}")


@pytest.mark.parametrize(
    ("call", "args", "error", "message"),
    [
        ("predict", [[[1, 2, 3]]], TypeError, "rows must be a NumPy array, not list"),
        ("predict", [ROWS.astype(float)], TypeError, "rows must be float32, not float64"),
        ("predict", [ROWS[0]], ValueError, "rows must be 2-D, not 1-D"),
        ("predict", [ROWS[:, :2]], ValueError, "rows must have 3 columns, not 2"),
        ("sweep", [ROWS, ROWS[0]], ValueError, "rows must have 2 columns, not 3"),
        ("sweep", [ROWS[:, :2], ROWS], ValueError, "values must be 1-D, not 2-D"),
        ("sweep", [ROWS[:, :2], np.arange(2)], TypeError, "values must be float32, not int64"),
    ],
)
def test_bad_arrays(call, args, error, message):
    with raises(error, message):
        getattr(Forest.from_json(MODEL), call)(*args)


def test_any_layout_and_empty_arrays():
    forest = Forest.from_json(MODEL)
    unaligned = np.frombuffer(b"x" + ROWS.tobytes(), np.float32, offset=1).reshape(ROWS.shape)
    for rows in np.asfortranarray(ROWS), ROWS.astype(">f4"), ROWS[::-1].copy()[::-1], unaligned:
        assert_array_equal(forest.predict(rows), forest.predict(ROWS))
    assert forest.predict(ROWS[:0]).shape == (0,)
    assert forest.sweep(ROWS[:, :2], ROWS[0, :0]).shape == (20, 0)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"booster": "dart"}, "booster must be gbtree, not dart"),
        ({"booster": "gblinear"}, "booster must be gbtree, not gblinear"),
        ({"objective": "multi:softprob", "num_class": 3}, "model must have 1 output, not 3"),
        ({}, "splits must be numerical, not categorical"),
    ],
)
def test_unsupported_boosters(params, message):
    labels = np.arange(30) % 3
    data = xgboost.DMatrix(labels[:, None], labels, feature_types=None if params else ["c"])
    booster = xgboost.train({**params, "nthread": 1}, data, 1)
    with raises(ValueError, message):
        Forest.from_xgboost(booster)


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("left_children", [0, -1, -1], "a child must be an unused node of its tree, not 0"),
        ("right_children", [9, -1, -1], "a child must be an unused node of its tree, not 9"),
        ("split_indices", [3, 0, 0], "a split's feature must be 0 to 2, not 3"),
        ("split_conditions", [0.5], "split_conditions must be 3 numbers, not [0.5]"),
        ("split_conditions", [np.nan, 0, 0], "a threshold must be a number, not nan"),
        ("split_conditions", [0, 1e99, 0], "a leaf must be finite, not inf"),
        ("tree_param", None, "model must follow XGBoost's schema"),
    ],
)
def test_corrupt_trees(field, value, message):
    document = json.loads(MODEL)
    document["learner"]["gradient_booster"]["model"]["trees"][0][field] = value
    with raises(ValueError, message):
        Forest.from_json(json.dumps(document))


@pytest.mark.parametrize("text", [MODEL[:-1], b"\xff\xfe\x00", "[" * 100_000], ids=range(3))
def test_not_json(text):
    with raises(ValueError, "model must be JSON, not other data"):
        Forest.from_json(text)


@pytest.mark.parametrize(("feature", "left", "size"), [(1, 1, 3), (0, 2, 3), (0, 1, 4), (0, 1, -1)])
def test_the_c_checks_its_own_table(feature, left, size):
    nodes = np.array([[feature, left, 0, 0], [-1, 0, 0, 0], [-1, 0, 0, 0]], np.int32)
    with raises(ValueError, "nodes must be breadth-first trees, not other data"):
        _engine.Engine(nodes, np.array([size], np.int32), 1, 0, False, False)
