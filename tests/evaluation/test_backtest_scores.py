import io
import json
import re
from base64 import b64decode
from dataclasses import asdict
from xml.etree import ElementTree

import numpy as np
import pytest

from support import job
from swhen.evaluation import terminal
from swhen.evaluation.backtest.base_rate import predict_base_rate
from swhen.evaluation.backtest.predictions import Predictions
from swhen.evaluation.backtest.report import render
from swhen.evaluation.backtest.results import BacktestResults
from swhen.evaluation.backtest.scorecard import Scorecard
from swhen.evaluation.backtest.scores import OddsScores, reliability
from swhen.jobs.curve import HORIZONS
from swhen.jobs.job import State

ODD_NAME = "<b>[bold]&\x1b"
JOBS = [
    job(1, 10, 10, 110),
    job(2, 10, 100, 400),
    job(3, 10, 10, 610, State.TIMEOUT, partition=ODD_NAME),
    job(4, 10, 10, 60),
    job(5, 10, None, 20),
]


def predictions(jobs=JOBS):
    curve = [0.8] + [1.0] * (len(HORIZONS) - 1)
    return Predictions(
        jobs,
        curves={"ours": np.tile(curve, (len(jobs), 1))},
        run_times={"trees": np.full(len(jobs), 100.0)},
        suggested_limits=np.resize([120.0, 240, 600, 600, 60], len(jobs)),
    )


def score(jobs=JOBS):
    results = BacktestResults.of(predictions(jobs))
    return Scorecard.of("a<log>", predictions(jobs), results), results


def test_scores_match_those_worked_out_by_hand():
    card, _ = score()
    assert (card.jobs, card.overall.jobs) == (5, 4)
    first_minute = {"brier": (3 * 0.04 + 0.64) / 4, "error_rate": 0.25, "calibration_error": 0.05}
    assert card.horizons[0].started_within == 0.75
    assert asdict(card.horizons[0].wait["ours"]) == pytest.approx(first_minute)
    assert card.horizons[1].wait["ours"] == OddsScores(0, 0, 0)
    overall = {name: value / 15 for name, value in first_minute.items()}
    assert asdict(card.overall.wait["ours"]) == pytest.approx(overall)
    assert card.overall.p90_coverage == {"ours": 0.75}  # The bound is 85 s, and one waited 90.
    assert card.overall.run_time_mae == {"trees": (0 + 200 + 500 + 50) / 4}


def test_only_a_limit_below_the_jobs_own_can_be_outrun():
    assert asdict(score()[0].overall.suggested_limit) == pytest.approx(
        {"outrun": 0.25, "shortened": 0.5, "outrun_when_shortened": 0.5, "share_of_limit": 0.65}
    )


def test_partitions_are_scored_apart_with_the_busiest_first():
    scores = score()[0].partitions
    assert [(name, each.jobs) for name, each in scores.items()] == [("main", 3), (ODD_NAME, 1)]
    assert scores[ODD_NAME].run_time_mae == {"trees": 500}


def test_miscalibration_in_opposite_directions_does_not_cancel():
    odds, in_time = np.array([[0.2], [0.8]]), np.array([[True], [False]])
    assert OddsScores.of(odds, in_time).calibration_error == pytest.approx(0.8)


def test_reliability_leaves_out_thin_bins():
    odds, in_time = np.array([0.1, 0.12, 0.5, 0.9, 1]), np.array([0, 1, 1, 1, 1], bool)
    np.testing.assert_allclose(reliability(odds, in_time, fewest=2), [[0.11, 0.95], [0.5, 1]])


def test_with_no_job_started_every_figure_is_null(capsys):
    card, results = score([job(1, 10)])
    document = json.loads(json.dumps(asdict(card), allow_nan=False))
    assert set(document["overall"]["wait"]["ours"].values()) == {None}
    assert "Too few jobs started" in render(card, results)
    terminal.show(card)
    assert re.search(r"ours +- +- +- +-", capsys.readouterr().out)


def test_the_base_rate_counts_a_job_only_once_the_horizon_has_passed():
    jobs = [job(1, 0, 1, 9), job(2, 0, 100, 109), job(3, 0, None, 30), job(4, 50, 51), job(5, 70)]
    jobs.append(job(6, 170))
    early, late = predict_base_rate(jobs, first=4)
    assert early[:2].tolist() == [1 / 2, 1 / 2]
    assert late[:2].tolist() == [2 / 4, 1]


def test_the_csv_reads_the_bound_off_the_curve():
    file = io.StringIO()
    predictions().write_csv(file)
    assert file.getvalue().splitlines()[1] == "1,0.8," + "1.0," * 14 + "84.853,100.0"


def test_the_terminal_shows_names_from_the_log_as_plain_text(capsys):
    terminal.show(score()[0])
    out = capsys.readouterr().out
    assert re.search(r"ours +0\.0127 +1\.7% +0\.0033 +75\.0%", out)
    assert r"<b>[bold]&\x1b" in out


def test_the_report_is_self_contained_and_escapes_the_log():
    page = render(*score(JOBS * 30))
    assert r"<td>&lt;b&gt;[bold]&amp;\x1b</td>" in page
    assert "a&lt;log&gt;" in page
    assert "<td>ours</td><td>0.0127</td>" in page
    assert not re.search("<script|<link|href=|url[(]", page)
    sources = [source.split(",") for source in re.findall(r'src="(.*?)"', page)]
    assert [kind for kind, _ in sources] == ["data:image/svg+xml;base64"] * 2
    assert all(ElementTree.fromstring(b64decode(data)).tag.endswith("svg") for _, data in sources)
