"""Every kernel gives XGBoost's margins."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xgboost
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from forest.models import margins, random_model, seeded, spell_out
from swhen.forest import Forest, _engine

EDGES = np.array([0.0, -0.0, 1e-30, -1e-30, 3e38, -3e38], np.float32)
SPECIALS = np.array([np.nan, -np.nan, np.inf, -np.inf], np.float32)


@seeded
@given(
    seed=st.integers(0, 2**32),
    n_trees=st.integers(0, 40),
    leaves=st.sampled_from([1, 2, 16, 17, 32, 33, 256, 257]),
    n_features=st.sampled_from([1, 2, 3, 12, 257]),
    n_rows=st.sampled_from([1, 6, 63, 129, 520]),
    n_values=st.sampled_from([1, 6, 17]),
)
@example(seed=0, n_trees=20, leaves=256, n_features=2, n_rows=520, n_values=17)
@example(seed=0, n_trees=513, leaves=2, n_features=2, n_rows=6, n_values=6)
def test_every_path_equals_xgboost_to_the_bit(seed, n_trees, leaves, n_features, n_rows, n_values):
    random = np.random.default_rng(seed)
    cuts = np.append(random.normal(size=1000).astype(np.float32), EDGES.repeat(20))
    model = random_model(random, n_trees, leaves, n_features, cuts)
    pool = np.concatenate([cuts, np.nextafter(cuts, -np.inf), SPECIALS.repeat(100)])
    rows, values = random.choice(pool, (n_rows, n_features)), random.choice(pool, n_values)
    swept = spell_out(rows[:, :-1], values)
    expected, expected_sweep = margins(model, rows), margins(model, swept)

    for portable in False, True:
        forest = Forest.from_json(model, portable=portable)
        assert_array_equal(forest.predict(rows), expected, strict=True)
        assert_array_equal(forest.predict(swept), expected_sweep)
        assert_array_equal(forest.sweep(rows[:, :-1], values), expected_sweep.reshape(n_rows, -1))


@pytest.mark.parametrize(
    ("leaves", "n_rows", "sweep", "avx2", "portable"),
    [
        (32, 63, False, "masks", "masks"),
        (32, 129, True, "masks", "masks"),
        (32, 129, False, "blocks", "masks"),
        (33, 63, False, "walk", "walk"),
        (33, 63, True, "forks", "forks"),
        (256, 520, True, "blocks", "forks"),
        (257, 520, False, "walk", "walk"),
    ],
)
def test_the_shapes_above_reach_every_kernel(leaves, n_rows, sweep, avx2, portable):
    model = random_model(np.random.default_rng(0), 2, leaves, 3, EDGES)
    assert Forest.from_json(model, portable=True)._engine.kernel(n_rows, sweep) == portable
    native = Forest.from_json(model)._engine.kernel(n_rows, sweep)
    assert native == (avx2 if _engine.HAS_AVX2 else portable)


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "reg:squarederror", "tree_method": "exact", "gamma": 0.3},
        {"objective": "reg:absoluteerror", "num_parallel_tree": 2},
        {"objective": "reg:quantileerror", "quantile_alpha": 0.9},
        {"objective": "reg:logistic", "grow_policy": "lossguide", "max_depth": 0},
        {"objective": "binary:logistic"},
        {"objective": "binary:logitraw"},
        {"objective": "binary:hinge"},
        {"objective": "count:poisson"},
        {"objective": "reg:gamma"},
        {"objective": "reg:tweedie"},
        {"objective": "reg:pseudohubererror"},
        {"objective": "reg:squaredlogerror"},
        {"objective": "survival:aft"},
        {"objective": "survival:cox"},
    ],
    ids=lambda params: params["objective"],
)
def test_trained_boosters(params):
    random = np.random.default_rng(0)
    rows, labels = random.random((400, 4), np.float32), random.random(400) ** 2
    rows[rows < 0.1] = np.nan
    data = xgboost.DMatrix(rows, labels, label_lower_bound=labels, label_upper_bound=labels)
    booster = xgboost.train({**params, "nthread": 1}, data, 4)
    expected = booster.inplace_predict(rows, predict_type="margin")
    assert_allclose(Forest.from_xgboost(booster).predict(rows), expected, atol=1e-5)


def test_threads_share_a_forest():
    random = np.random.default_rng(0)
    model = random_model(random, 50, 32, 5, random.normal(size=99))
    batches = random.normal(size=(8, 4000, 5)).astype(np.float32)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(Forest.from_json(model).predict, batches))
    assert_array_equal(np.concatenate(results), margins(model, np.concatenate(batches)))


def test_xgboost_is_not_imported():
    script = "import sys, swhen.forest; print('xgboost' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
