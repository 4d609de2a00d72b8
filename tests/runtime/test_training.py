import gzip
import json
import subprocess
import sys
import zlib

import pytest

from runtime.workloads import ORIGIN, first_model, steady
from support import SAMPLES
from swhen.history.store import open_store
from swhen.jobs.errors import SwhenError
from swhen.jobs.events import Change, timeline
from swhen.jobs.units import DAY
from swhen.runtime.predictor import RunTimePredictor
from swhen.runtime.training import NAME, load, train


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path / "history.db", create=True) as store:
        yield store


def edited(**fields):
    document = json.loads(zlib.decompress(first_model().to_bytes()))
    return zlib.compress(json.dumps(document | fields).encode())


def test_an_empty_store_has_no_model(store):
    assert train(store, None).startswith("too little history")
    assert load(store) is None


def test_the_stored_model_is_the_backtests_and_knows_nothing_after_now(store):
    store.jobs.add(steady(26))
    assert train(store, ORIGIN + 20 * DAY).startswith("trained the run-time model on 3,9")
    assert load(store) == first_model()


def test_an_old_log_trains_whatever_the_date(store):
    store.jobs.add(steady(3))
    assert train(store, ORIGIN + 5000 * DAY) == "trained the run-time model on 600 jobs"


def test_a_later_round_builds_on_the_stored_core(store):
    store.jobs.add(steady(21))
    store.models.save(NAME, ORIGIN, first_model().to_bytes())
    assert "on the latest" in train(store, None)
    assert load(store).core == first_model().core


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda: first_model().to_bytes()[:-9], "it is damaged"),
        (lambda: zlib.compress(b"[]"), "it is damaged"),
        (lambda: edited(features=["limit"]), "it was trained on other features"),
        (lambda: edited(recent_trees="{}"), "must follow XGBoost's schema"),
    ],
)
def test_a_bad_model_is_named_and_then_replaced(store, damage, cause):
    store.models.save(NAME, ORIGIN, damage())
    with pytest.raises(SwhenError, match=f"the run-time model needs training again: .*{cause}"):
        load(store)
    store.jobs.add(steady(2))
    assert train(store, None) == "trained the run-time model on 400 jobs"
    assert load(store).core.jobs == 320


def test_a_model_of_an_earlier_release_predicts_as_it_did_until_the_next_round(tmp_path):
    db = tmp_path / "sample.db"
    db.write_bytes(gzip.decompress((SAMPLES / "stores/format-1.db.gz").read_bytes()))
    with open_store(db) as sample:
        predictor, said = RunTimePredictor(load(sample)), []
        for event in timeline(sample.jobs.read()):
            if event.change is Change.QUEUED:
                said.append(predictor.predict(event.job.request, event.time))
            predictor.apply(event)
        assert sum(each.median for each in said if each) == 1353267  # As its own release has it.
        assert train(sample, None).startswith("trained the run-time model")
        assert load(sample).pooled


def test_serving_imports_no_training_library(store, tmp_path):
    store.models.save(NAME, ORIGIN, first_model().to_bytes())
    script = """
import pathlib, sys
from swhen.history.store import open_store
from swhen.jobs.job import Request
from swhen.runtime.predictor import RunTimePredictor
from swhen.runtime.training import load
with open_store(pathlib.Path(sys.argv[1])) as store:
    assert RunTimePredictor(load(store)).predict(Request(time_limit=600), 0)
print([name for name in ("xgboost", "sklearn") if name in sys.modules])
"""
    command = [sys.executable, "-c", script, tmp_path / "history.db"]
    assert subprocess.check_output(command, text=True) == "[]\n"
