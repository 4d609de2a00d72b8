"""Models that earlier releases stored give the odds that they gave then.

samples/models has a boosted model with a share of a prior, and a correction. Both are from before
the roll-outs were features. odds.json has four rows of features, and each model's odds for them.
"""

import gzip
import json

import numpy as np
import pytest

from support import SAMPLES
from swhen.history.snapshot_table import Snapshot
from swhen.history.store import open_store
from swhen.jobs.job import Job, Request
from swhen.jobs.units import DAY
from swhen.wait.boosted.inputs import FEATURES
from swhen.wait.boosted.model import BoostedModel
from swhen.wait.correction import Correction
from swhen.wait.dataset import samples_of
from swhen.wait.serialization import pack
from swhen.wait.training import load
from wait.synthetic_samples import two_speeds

THEN = json.loads((SAMPLES / "models/odds.json").read_text())
ROWS = np.array([THEN["features"].get(name, [12345] * 4) for name in FEATURES]).T


def as_then(name):
    return pytest.approx(np.array(THEN[name]), abs=1e-5)


def test_the_model_in_a_store_of_format_1(tmp_path):
    (tmp_path / "db").write_bytes(gzip.decompress((SAMPLES / "stores/format-1.db.gz").read_bytes()))
    with open_store(tmp_path / "db") as store:
        assert load(store, "boosted").predict(ROWS) == as_then("format-1")


def test_a_model_with_a_share_of_a_prior_also_after_it_is_stored_again():
    model = BoostedModel.from_bytes((SAMPLES / "models/boosted.npz").read_bytes())
    assert BoostedModel.from_bytes(model.to_bytes()).predict(ROWS) == as_then("boosted")


def test_an_old_core_is_stored_beside_recent_trees_that_read_other_inputs():
    old = BoostedModel.from_bytes((SAMPLES / "models/boosted.npz").read_bytes())
    model = old.recalibrated(two_speeds(FEATURES, 102, 5000).as_of(102 * DAY))
    assert model.trees[0].inputs != model.trees[1].inputs
    assert (BoostedModel.from_bytes(model.to_bytes()).predict(ROWS) == model.predict(ROWS)).all()


def test_a_correction():
    correction = Correction.from_bytes((SAMPLES / "models/correction.npz").read_bytes())
    odds = np.tile(np.linspace(0.2, 0.9, 15), (4, 1))
    assert Correction.from_bytes(correction.to_bytes()).predict(ROWS, odds) == as_then("correction")


def test_a_model_that_reads_an_unknown_feature_is_refused():
    with pytest.raises(ValueError, match="trained on other features"):
        BoostedModel.from_bytes(pack(["phase_of_the_moon"], {}))


def test_snapshots_from_before_a_feature_existed_still_teach():
    job = Job(1, 10, Request(), eligible=10)
    snapshot = Snapshot(job.key, 10, ("b", "gone", "a"), [1, 2, 3])
    assert samples_of([job], [snapshot], ("a", "new", "b")).features.tolist() == [[3, -1, 1]]
