"""The fixed-point mode equals a plain reading of its node table, and tracks XGBoost."""

import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from forest.models import margins, random_model, seeded, spell_out
from swhen.forest import FixedForest


def reference(forest, row):
    """What hardware must compute."""
    total = forest.base
    for tree in forest.table.tolist():
        value, feature, left, right = tree[0]
        while left:
            value, feature, left, right = tree[left if row[feature] < value else right]
        total += value
    return total


def model(n_trees=1, leaves=2, n_features=2, values=None):
    """Copies of one tree, with `values` as its thresholds and leaves."""
    document = json.loads(random_model(np.random.default_rng(0), n_trees, leaves, n_features, [0]))
    trees = document["learner"]["gradient_booster"]["model"]["trees"]
    trees[0]["split_conditions"] = values or trees[0]["split_conditions"]
    trees[:] = trees[:1] * n_trees
    return json.dumps(document)


@seeded
@given(
    seed=st.integers(0, 2**32),
    sizes=st.lists(st.integers(1, 24), min_size=1, max_size=2),
    n_features=st.sampled_from([1, 2, 12, 257]),
    n_rows=st.sampled_from([1, 7, 520]),
)
def test_every_path_equals_the_reference(seed, sizes, n_features, n_rows):
    random = np.random.default_rng(seed)
    models = [random_model(random, n, 32, n_features, np.arange(-9, 9, 0.25)) for n in sizes]
    rows = random.integers(-10, 10, (n_rows, n_features), np.int32)
    values = random.integers(-10, 10, 6, np.int32)
    swept = spell_out(rows[:, :-1], values)
    native, portable = (FixedForest.from_json(*models, portable=p) for p in (False, True))

    sums = portable.predict(swept)
    assert [sums[0], sums[-1]] == [reference(native, swept[0]), reference(native, swept[-1])]
    assert_allclose(sums / FixedForest.ONE, sum(margins(m, swept) for m in models), atol=5e-4)
    assert_array_equal(native.predict(swept), sums)
    for forest in native, portable:
        assert_array_equal(forest.sweep(rows[:, :-1], values), sums.reshape(n_rows, -1))


@pytest.mark.parametrize("n_rows", [1, 64])
def test_sums_outgrow_32_bits_and_features_use_all_of_them(n_rows):
    forest = FixedForest.from_json(model(128, n_features=1, values=[2.0**30, -32768.0, 32767.5]))
    rows = np.array([[-(2**31)], [2**30 - 1], [2**30], [2**31 - 1]] * n_rows, np.int32)
    low, high = (int((0.75 + 128 * leaf) * 2**16) for leaf in (-32768, 32767.5))
    assert forest.predict(rows).tolist() == [low, low, high, high] * n_rows


def test_table_bytes():
    table = FixedForest.from_json(model(n_features=1, values=[2.5, 1.0, -0.5])).table
    nodes = bytes.fromhex("03000000 0000 01 02  00000100 0000 00 00  0080ffff 0000 00 00")
    assert table.tobytes() == nodes.ljust(128 * 64 * 8, b"\0")


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([], "a fixed-point forest must have at least 1 model, not 0"),
        ([{"n_trees": 65}] * 2, "a fixed-point forest must have at most 128 trees, not 130"),
        ([{"leaves": 33}], "a fixed-point tree must have at most 64 nodes, not 65"),
        ([{}, {"n_features": 3}], "models must have the same number of features, not [2, 3]"),
        ([{"values": [0, 32768, 0]}], "a leaf must be in [-32768, 32768) to fit Q16.16, not 32768"),
    ],
)
def test_models_that_do_not_fit(shapes, message):
    with pytest.raises(ValueError, match=f"^{re.escape(message)}$"):
        FixedForest.from_json(*(model(**shape) for shape in shapes))
