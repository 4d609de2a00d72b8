"""What both models must do, and what the naive Bayes model does in particular."""

import io

import numpy as np
import pytest

from swhen.features.load import LoadFeatures
from swhen.jobs.curve import WaitCurve
from swhen.jobs.units import DAY
from swhen.wait.bayes import BayesModel
from swhen.wait.model import TooLittleHistoryError
from swhen.wait.registry import MODELS
from swhen.wait.serialization import pack, unpack
from wait.synthetic_samples import NEVER, rows_for, samples_of, true_curves, two_speeds


def names_of(kind):
    return [name for extractor in kind.extractors for name in extractor.names]


@pytest.fixture(scope="module", params=MODELS.values(), ids=list(MODELS))
def model(request):
    return request.param.fit(two_speeds(names_of(request.param), 7, 3000).as_of(7 * DAY))


def test_a_week_of_history_gives_the_true_odds(model):
    assert model.predict(rows_for(names_of(model), [1, 2])) == pytest.approx(
        true_curves(), abs=0.06
    )


def test_curves_rise_whatever_the_features(model):
    rows = np.random.default_rng(0).normal(size=(300, len(names_of(model)))).round(1) * 1000
    curves = model.predict(np.abs(rows))
    assert curves.shape == (300, 15)
    assert (np.diff(curves, prepend=0, append=1) >= 0).all()


def test_a_stored_model_gives_the_same_odds(model):
    rows = rows_for(names_of(model), [1, 2])
    assert model.from_bytes(model.to_bytes()).predict(rows).tolist() == model.predict(rows).tolist()


def test_a_damaged_model_is_refused(model):
    data = model.to_bytes()
    for damaged in b"", data[:-40], data[:200] + bytes(50) + data[250:]:
        with pytest.raises(ValueError, match="it is damaged"):
            model.from_bytes(damaged)


@pytest.mark.parametrize("kind", MODELS.values())
def test_49_jobs_are_too_few(kind):
    with pytest.raises(TooLittleHistoryError, match="needs 50 jobs with a known wait, not 49"):
        kind.fit(two_speeds(names_of(kind), 1, 49).as_of(2 * DAY))


@pytest.mark.parametrize("kind", MODELS.values())
@pytest.mark.parametrize(("start", "odds"), [(0, 1), (NEVER, 0)], ids=["idle", "stuck"])
def test_one_burst_with_one_outcome_is_enough(kind, start, odds):
    rows = rows_for(names_of(kind), [1] * 60)
    model = kind.fit(samples_of([0] * 60, [start] * 60, features=rows).as_of(DAY))
    curve = WaitCurve(tuple(model.predict(rows[:1])[0]))
    assert curve.probability_within(60) == pytest.approx(odds, abs=0.1)


def test_bayes_scores_are_sums_of_smoothed_log_likelihood_ratios():
    wide = np.repeat([1, 2], 50)
    start = np.repeat([0, NEVER, 0, NEVER], [45, 5, 10, 40])
    rows = rows_for(LoadFeatures.names, wide)
    model = BayesModel.fit(samples_of([0] * 100, start, features=rows).as_of(100))
    expected = np.log([(46 / 57) / (6 / 47), (11 / 57) / (41 / 47)])
    assert model.scores(rows[[0, -1]])[:, 0] == pytest.approx(expected)


def test_bayes_gives_a_new_user_no_weight():
    rows, user = np.zeros((100, 44)), LoadFeatures.names.index("username")
    rows[:, user] = np.repeat([10, 30], 50)
    model = BayesModel.fit(samples_of([0] * 100, [0] * 50 + [NEVER] * 50, None, rows).as_of(100))
    rows[:3, user] = 10, 20, 30
    assert np.sign(model.scores(rows[:3])[:, 0]).tolist() == [1, 0, -1]


def test_a_serialized_model_keeps_its_lists_in_order():
    data = pack(["a"], {"part": [np.arange(size) for size in range(12)]})
    assert [len(array) for array in unpack(data, ["a"], ["part"])["part"]] == list(range(12))
    with pytest.raises(ValueError, match="trained on other features"):
        unpack(data, ["b"], ["part"])


def test_deserializing_never_unpickles():
    buffer = io.BytesIO()
    np.savez(buffer, features=np.array([{}], dtype=object))
    with pytest.raises(ValueError, match="allow_pickle=False"):
        unpack(buffer.getvalue(), [], [])
