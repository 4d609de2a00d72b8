"""From a synthetic cluster's stored history to forecasts."""

import subprocess
import sys

import numpy as np
import pytest

from features.queues import NOW, advance, job
from swhen.evaluation.synthetic import synthesize
from swhen.features.state import QueueState
from swhen.history.store import open_store
from swhen.jobs.curve import WaitCurve
from swhen.jobs.errors import SwhenError
from swhen.jobs.job import Request
from swhen.jobs.site import NodeGroup, Partition, Site
from swhen.jobs.units import DAY, HOUR
from swhen.wait.model import TooLittleHistoryError
from swhen.wait.registry import DEFAULT_MODEL
from swhen.wait.remaining_wait import remaining_wait
from swhen.wait.training import load, train

SITE = Site(
    partitions=(
        Partition("main", is_default=True, default_time=HOUR, max_time=DAY),
        Partition("gpu", max_time=DAY),
    ),
    nodes=(
        NodeGroup(4, ("main", "gpu"), cpus=32, memory_mb=128_000, gpus={"a100": 2}),
        NodeGroup(4, ("main", "gpu"), cpus=32, memory_mb=128_000, gpus={"v100": 2}),
    ),
)
HISTORY = synthesize(SITE, days=20, seed=0, end=NOW - HOUR)
SMALL = {"time_limit": 2 * HOUR, "cpus": 1, "nodes": 1}
HOG = job(600, 600, user="hog", cpus=8, nodes=4, gpus=8, gpu_type="a100", time_limit=DAY)


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    path = tmp_path_factory.mktemp("wait") / "history.db"
    with open_store(path, create=True) as store:
        store.set_site(SITE)
        store.jobs.add(HISTORY)
        assert train(store, DEFAULT_MODEL) == (
            f"trained the boosted wait model on {len(HISTORY):,} jobs"
        )
    return path


@pytest.fixture(scope="module")
def model(db):
    with open_store(db) as store:
        return load(store, DEFAULT_MODEL)


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path / "history.db", create=True) as store:
        yield store


def state_with(model, *jobs):
    state = QueueState(SITE, model.extractors)
    advance(state, [*HISTORY, *jobs], NOW)
    return state


def odds(model, state, seconds, **fields):
    request = Request(**{"user": "newcomer", "partition": "main"} | SMALL | fields)
    curve = model.predict(np.array([state.features(request, NOW)]))[0]
    return WaitCurve(tuple(curve)).probability_within(seconds)


def test_a_full_gpu_type_means_a_long_wait_for_it_alone(model):
    state = state_with(model, HOG)
    assert odds(model, state, 600, gpus=1, gpu_type="a100") < 0.3
    assert odds(model, state, 60, gpus=1, gpu_type="v100") > 0.8
    assert odds(model, state, 60) > 0.8


def test_a_new_user_in_a_new_partition_of_an_idle_cluster_starts_soon(model):
    assert odds(model, state_with(model), 600, partition="new") > 0.8


def test_a_waiting_job_starts_sooner_as_what_blocks_it_nears_its_limit(model):
    waiting = job(500, gpus=1, gpu_type="a100", **SMALL)
    nearly_done = HOG._replace(request=HOG.request._replace(time_limit=900))
    states = [state_with(model, blocker, waiting) for blocker in (HOG, nearly_done)]
    far, near = (remaining_wait(model, each, each.pending[waiting.key], NOW) for each in states)
    assert far.probability_within(960) < 0.4 < 0.7 < near.probability_within(960)


def test_serving_imports_neither_xgboost_nor_sklearn(db):
    script = """
import pathlib, sys, numpy
from swhen.history.store import open_store
from swhen.wait.boosted.inputs import FEATURES
from swhen.wait.training import load
with open_store(pathlib.Path(sys.argv[1])) as store:
    curves = load(store, "boosted").predict(numpy.zeros((1, len(FEATURES))))
print(curves.shape, {"xgboost", "sklearn"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script, db]) == b"(1, 15) set()\n"


def test_training_again_holds_a_contest(store):
    store.jobs.add(HISTORY[:400])
    train(store, "boosted", HISTORY[200].submit)
    assert "Brier score on recent jobs" in train(store, "boosted", HISTORY[399].submit)
    assert store.models.trained("boosted") == HISTORY[399].submit


@pytest.mark.parametrize("name", ["boosted", "bayes"])
def test_a_damaged_model_is_named_and_then_replaced(store, name):
    assert load(store, name) is None
    store.jobs.add(HISTORY[:100])
    store.models.save(name, 0, b"rubbish")
    with pytest.raises(SwhenError, match=f"the {name} model needs training again: it is damaged"):
        load(store, name)
    train(store, name)
    assert load(store, name).name == name


def test_an_empty_store_trains_nothing(store):
    with pytest.raises(TooLittleHistoryError, match="not 0"):
        train(store, "boosted")
    assert load(store, "boosted") is None
