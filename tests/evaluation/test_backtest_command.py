import contextlib
import csv
import json
import os
import pty
import subprocess

import numpy as np
import pytest

from support import BIN, refusal, swhen
from swhen.evaluation.backtest.run_time_backtest import predict_run_times
from swhen.evaluation.backtest.runner import Backtest
from swhen.evaluation.synthetic import EXAMPLE_SITE, synthesize
from swhen.jobs.curve import HORIZONS
from swhen.jobs.job import State
from swhen.runtime.last_two import predict_each
from swhen.wait.bayes import BayesModel

JOBS = synthesize(EXAMPLE_SITE, days=10, seed=3, end=1_700_000_000)
FIRST = len(JOBS) // 2


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    def record(job):
        asked = job.request
        numbers = (job.job_id, job.submit, job.wait, job.run_time, asked.cpus, -1, -1, asked.cpus)
        numbers += (asked.time_limit, -1, 1, asked.user.removeprefix("user"), 1, -1, -1)
        numbers += (["main", "large", "gpu"].index(asked.partition), -1, -1)
        return " ".join(map(str, numbers)) + "\n"

    path = tmp_path_factory.mktemp("log") / "synthetic.swf"
    path.write_text("".join(map(record, JOBS)))
    return path


def columns(path):
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    return dict(zip(header, np.array(rows, float).T, strict=True))


def test_the_scorecard_scores_the_predictions_that_it_writes(log, tmp_path):
    outputs = "--predictions", tmp_path / "out.csv", "--report", tmp_path / "out.html"
    result = swhen("backtest", log, "--from-job", JOBS[FIRST].job_id, "--json", *outputs)
    card, table = json.loads(result.stdout), columns(tmp_path / "out.csv")
    assert result.stderr == ""
    assert list(table) == ["job_id", *(f"p_{h}" for h in HORIZONS), "wait_p90", "run_time"]
    assert table["job_id"].tolist() == [job.job_id for job in JOBS[FIRST:]]

    waits, run_times = np.array([(job.wait, job.run_time) for job in JOBS[FIRST:]]).T
    brier = np.mean([(table[f"p_{h}"] - (waits < h)) ** 2 for h in HORIZONS])
    overall, errors = card["overall"], card["overall"]["run_time_mae"]
    assert list(overall["wait"]) == ["boosted", "bayes", "base_rate"]
    assert overall["wait"]["boosted"]["brier"] == pytest.approx(brier, abs=1e-5)
    assert overall["p90_coverage"]["boosted"] == np.mean(waits <= table["wait_p90"])
    assert errors["trees"] == pytest.approx(np.abs(table["run_time"] - run_times).mean(), abs=0.1)
    assert errors["trees"] < min(errors["last_two"], errors["limit"])
    page = (tmp_path / "out.html").read_text()
    assert f"<td>boosted</td><td>{brier:.4f}</td>" in page
    assert "</h1>\n<p>There is little to forecast in this log" in page


@pytest.mark.parametrize("days", [1.5, 60])
def test_last_takes_the_last_days_of_the_later_half(log, tmp_path, days):
    swhen("backtest", log, "--model=bayes", "--last", days, "--predictions", tmp_path / "out.csv")
    expected = [job.job_id for job in JOBS[FIRST:] if job.submit >= JOBS[-1].submit - days * 86400]
    assert columns(tmp_path / "out.csv")["job_id"].tolist() == expected


def test_with_bayes_the_run_time_is_the_last_two_rule(log, tmp_path):
    result = swhen("backtest", log, "--model", "bayes", "--predictions", tmp_path / "out.csv")
    assert columns(tmp_path / "out.csv")["run_time"].tolist() == predict_each(JOBS)[FIRST:]
    assert "forward in time" in result.stdout
    assert "Suggested limit" not in result.stdout


def test_shuffled_folds_are_labelled_as_flattering():
    predictions = Backtest(JOBS, EXAMPLE_SITE, 0, BayesModel, shuffled=True).run()
    assert len(predictions.curves["bayes"]) == len(JOBS)
    assert "This flatters" in predictions.notes[0]


def test_progress_goes_to_a_terminal_on_stderr_and_leaves_the_json_alone(log):
    ours, theirs = pty.openpty()
    command = [BIN / "swhen", "backtest", log, "--model", "bayes", "--json"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "80"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=environment) as run:
        os.close(theirs)
        shown = b"".join(until_closed(ours))
        assert json.load(run.stdout)["model"] == "bayes"
    assert b"waits, bayes" in shown


def until_closed(terminal):
    with os.fdopen(terminal, "rb", buffering=0) as file, contextlib.suppress(OSError):
        yield from iter(lambda: file.read(4096), b"")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--from-job", 7], "has no job 7"),
        (["--from-job", JOBS[9].job_id], "too little history: a backtest needs 50 jobs that"),
        (["--report", "missing/out.html"], "cannot write missing/out.html: there is no folder"),
        (["--predictions", "a", "--report", "a"], "cannot write a: it is also the other output"),
        (["--last", 5, "--from-job", 7], "give --last or --from-job, not both"),
        (["--retrain-days", "nan"], "it must be a number of days, not nan"),
    ],
)
def test_a_mistake_ends_in_one_message(log, options, message):
    assert message in refusal("backtest", log, *options).splitlines()[-1]


@pytest.mark.parametrize("command", ["backtest --model bayes", "replay --policy easy"])
def test_a_log_is_read_with_import_s_options(log, tmp_path, command):
    rows = (f"{j.job_id},{j.submit},{j.start},{j.end},{j.request.cpus},1440\n" for j in JOBS)
    (tmp_path / "log.csv").write_text("".join([*rows, "1,never,2,3,4,5\n"]))
    names = "JobID,Submit,Start,End,NCPUS,TimelimitRaw"
    arguments = *command.split(), tmp_path / "log.csv", "--columns", names
    assert "`--skip-bad-rows` leaves such rows out" in refusal(*arguments)
    assert json.loads(swhen(*arguments, "--skip-bad-rows", "--json").stdout)


def test_the_log_is_never_overwritten(log):
    before = log.read_bytes()
    assert refusal("backtest", log, "--predictions", log).endswith("it is also the log")
    assert log.read_bytes() == before


def test_run_times_do_not_depend_on_how_the_log_goes_on():
    cut = FIRST + len(JOBS) // 3
    now = JOBS[cut].submit

    def with_another_future(job):
        if job.start >= now:
            return job._replace(state=State.CANCELLED, start=None, end=now + 1)
        return job._replace(state=State.FAILED, end=job.end + 9999) if job.end >= now else job

    other = [with_another_future(job) for job in JOBS[: cut + 1]]
    assert other[:-1] != JOBS[:cut]
    whole, short = (predict_run_times(jobs, FIRST, 86400, lambda _: None) for jobs in (JOBS, other))
    assert np.isfinite(short).all()
    np.testing.assert_array_equal(np.array(whole)[:, : cut + 1 - FIRST], short)
