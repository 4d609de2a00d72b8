"""A user who asks Slurm's commands directly, beside the daemon's answers to the same questions."""

import json
import re
import shutil
import time
from urllib.request import urlopen

import pytest
from prometheus_client.parser import text_string_to_metric_families

from support import ADA, ROOT, eventually, free_address, needs_root, refusal
from swhen.jobs.units import HOUR

pytestmark = needs_root


@pytest.fixture
def alone(slurm):
    """Runs swhen as a user who knows of no daemon. Each call of squeue leaves a line in `calls`."""
    home = slurm.folder / f"home-{time.monotonic_ns()}"
    home.mkdir()
    real = shutil.which("squeue", path=slurm.env["PATH"])
    (home / "squeue").write_text(f'#!/bin/sh\necho >>{home}/calls\nexec {real} "$@"\n')
    (home / "squeue").chmod(0o755)
    env = {"SWHEN_ADDRESS": "", "SWHEN_DB": "", "PATH": f"{home}:{slurm.env['PATH']}"}
    env |= dict.fromkeys(["HOME", "XDG_RUNTIME_DIR", "XDG_DATA_HOME"], str(home))

    def run(*arguments, check=True):
        return slurm.swhen(*arguments, user=ADA, env=env, check=check).stdout

    run.calls = lambda: len((home / "calls").read_text())
    shutil.chown(home, ADA)
    return run


@pytest.fixture
def waiting(slurm, alone):
    """Ada's job, behind one that has every node for ten hours."""
    slurm.wait_for(slurm.submit("-N4", "--exclusive", "-t", "10:00:00"), "RUNNING")
    return slurm.submit("-N2", "-t60", user=ADA)


def test_each_command_answers_from_one_reading_and_says_so(slurm, alone, reserved):
    waiting, held = (slurm.submit("-N2", "-t60", *more, user=ADA) for more in ([], ["--hold"]))
    listed, _ = json.loads(alone("--json"))["jobs"]
    calls = alone.calls()
    assert listed["job_id"] == waiting
    assert time.time() + 9 * HOUR < listed["start"] <= listed["start_bound"]
    assert listed["start"] < time.time() + 11 * HOUR
    assert "this rests on the queue at" in alone("job", held)
    for command in ("job", waiting), ("forecast", "-N2", "-t60"):
        assert re.search("%.*with no daemon, this rests on the queue", alone(*command), re.DOTALL)
    assert "LIKELY WAIT" in alone("advise", "-N2", "-t60")
    assert alone.calls() <= 2 * calls, "a slow machine may outlast one reading"

    newer = slurm.submit("-N1", "-t60", user=ADA)
    assert json.loads(alone("--json", "job", newer))["start"] > time.time() + HOUR
    assert "no job 1_7 is known" in json.loads(alone("--json", "job", "1_7", check=False))["error"]


def test_what_is_learnt_is_used(slurm, alone, waiting):
    assert re.search(r"cluster-sandbox.db has \d+ jobs", alone("learn", "--days", 1))
    assert "and on what `swhen learn` saw" in alone("job", waiting)


def test_where_the_queue_is_private_there_is_slurm_s_own_estimate(slurm, alone, waiting):
    with slurm.configured("PrivateData=jobs"):
        estimate = eventually(lambda: json.loads(alone("--json"))["jobs"][0]["start"])
        assert estimate == pytest.approx(time.time() + 10 * HOUR, abs=600)
        said = alone("job", waiting)
    assert "Slurm gives the reason" in said
    assert "PrivateData hides the queue from you" in said
    assert "%" not in said


@pytest.fixture
def reserved(slurm):
    """Unlike a job, a reservation ends when it says, whatever the daemon has seen of late."""
    terms = "reservation=all users=daemon nodes=ALL starttime=now duration=600 flags=ignore_jobs"
    with slurm.undone(f"scontrol create {terms}", "scontrol delete reservation=all"):
        yield


def test_the_map_and_the_metrics_show_the_present_wait(slurm, alone, reserved):
    slurm.submit("-N2", "-t60")
    slurm.reload_daemon(metrics={"listen": (address := free_address())})
    try:
        slurm.wait_for_polls(3)
        with urlopen(f"http://{address}/metrics") as response:
            text = response.read().decode()
    finally:
        slurm.reload_daemon()
    found = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert (
        found["swhen_waiting_jobs", "none", "main"],
        found["swhen_waiting_jobs", "none", "short"],
    ) == (1, 0)
    assert 9 * HOUR < found["swhen_expected_wait_seconds", "none", "main"] < 11 * HOUR
    shipped = "".join(
        (ROOT / "etc" / name).read_text()
        for name in ("prometheus-rules.yml", "grafana-dashboard.json")
    )
    unmeasured = {"swhen_problem", "swhen_within_bound_ratio"}  # They have no value at first.
    assert set(re.findall(r"swhen_\w+", shipped)) - unmeasured <= {name for name, *_ in found}

    for answer in alone("map", "--json"), slurm.swhen("map", "--json").stdout:
        rows = [row for row in json.loads(answer)["rows"] if row["partition"] == "main"]
        sizes = [(row["nodes"], row["gpus"], row["gpu_type"]) for row in rows]
        assert sizes == [(0, 0, ""), (1, 0, ""), (0, 1, "a100"), (0, 1, "v100")]
        assert all(9 * HOUR < cell["wait"] < 12 * HOUR for row in rows for cell in row["cells"])
    assert re.search(r"main +1 whole node +[\d.]+ h", alone("map"))


def test_with_no_daemon_and_no_slurm_both_are_named(tmp_path):
    env = {"SWHEN_ADDRESS": "", "XDG_RUNTIME_DIR": str(tmp_path)}
    if not shutil.which("squeue"):
        pytest.skip("needs Slurm's commands")
    assert "no swhend is installed, and Slurm cannot be asked: " in refusal("jobs", env=env)
    (tmp_path / "swhen-polls").chmod(0o777)
    assert "must be yours, and closed to others" in refusal("jobs", env=env)
