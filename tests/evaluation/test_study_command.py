import json
import re
import signal
import subprocess

import pytest

from support import BIN, eventually, refusal, swhen
from swhen.evaluation.resize_study.config import BUILT_IN, load_study
from swhen.jobs.errors import SwhenError

STUDY = """
samples = 2
nodes = 4
load = 0.5
span = "2:00"
warm_up = "0:10"
speed_up = 10

[user]
jobs = 2
think = "0:10"
deadline = "1:00:00"
limit_factor = 10

[application]
iterations = 40
sizes = [1, 2, 4]
run_times = { 2 = "1:20", 4 = "1:00" }
resize = { fixed = "0:01", send = "0", receive = "0" }

[scenarios.baseline]

[scenarios.fixed]
nodes = [4, 4]
published = { makespan = "12.34" }

[scenarios.malleable]
nodes = [2, 4]
resizing = { policy = "always-grow" }
"""


@pytest.fixture
def replay(tmp_path):
    """Two jobs that load four nodes to a half: one from the start, and one after the warm-up."""
    records = (
        f"{number} {submit} 0 {run} {nodes} -1 -1 {nodes} 600 -1 1 {number} 1 1 1 -1 -1 -1"
        for number, submit, nodes, run in ((1, 0, 2, 40), (2, 100, 4, 40))
    )
    (tmp_path / "log.swf").write_text("\n".join(["; MaxProcs: 4", *records, ""]))
    (tmp_path / "study.toml").write_text(STUDY)
    return "replay", tmp_path / "log.swf", "--study", tmp_path / "study.toml"


def test_a_study_in_the_terminal_and_in_a_report(replay, tmp_path):
    report = tmp_path / "report.html"
    shown = swhen(*replay, "--report", report, env={"COLUMNS": "80"}).stdout
    # Its first job runs from 4 s to 10 s, the log's second job until 14 s, and its second to 20 s.
    assert re.search(r"fixed +19\.00 +2 of 2 +0 +12\.34", shown)
    page = report.read_text()
    assert "<td>fixed</td><td>19.00</td>" in page
    assert '<img alt="Nodes over time"' in page


def test_the_published_study_runs_on_curie(real_log):
    found = json.loads(
        swhen("replay", real_log("CEA"), "--study", "paper", "--samples", 1, "--json").stdout
    )
    assert found["samples"][0]["load"] == pytest.approx(0.84, rel=0.05)
    ran = {each["name"]: each["samples"][0] for each in found["scenarios"]}
    assert ran["baseline"]["makespan"] is None
    assert ran["fixed-32"]["node_hours"] - ran["fixed-16"]["node_hours"] == pytest.approx(17, 0.01)
    assert ran["forecast"]["makespan"] < ran["par-efficiency"]["makespan"]


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_studies_that_are_built_in_end_with_our_policy(name):
    assert list(load_study(name).scenarios.values())[-1].resizing.policy == "forecast"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--scenario nine", "a scenario must be one of baseline, fixed, malleable, not 'nine'"),
        ("--policy easy", "--policy is not for a study"),
        ("--cluster big", "--cluster needs --live"),
        ("--live --sbatch partition=a", "--sbatch needs --slurm or --cluster"),
        ("--live --cluster big", "a real cluster has one policy"),
    ],
)
def test_options_that_do_not_go_together(replay, options, message):
    assert message in refusal(*replay, *options.split())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"2:00"', "120", "span: a time must be in quotes"),
        ("nodes = [4, 4]", "nodes = [3, 4]", "the nodes of scenario fixed must go up from one of"),
        ('policy = "always-grow"', "shrink_below = 2", "the efficiencies must keep to"),
        ('policy = "always-grow"', "polisy = 2", "scenarios.malleable.resizing.polisy: "),
        ("load =", "load", "Expected '='"),
    ],
)
def test_a_mistake_in_a_study_is_named(replay, old, new, message):
    replay[-1].write_text(STUDY.replace(old, new))
    with pytest.raises(SwhenError, match=re.escape(f"study.toml: {message}")):
        load_study(str(replay[-1]))


def test_a_live_replay_resizes_real_jobs_and_feeds_their_ends_back(needs_real_slurm, replay):
    found = json.loads(swhen(*replay, "--live", "--scenario", "malleable", "--json").stdout)
    simulated, live = found["scenarios"]
    assert (simulated["live"], live["live"]) == (False, True)
    (ran,) = live["samples"]
    assert ran["resizes"] >= 1
    assert ran["timed_out"] == 0
    assert ran["makespan"] >= 6 + 1 + 6
    gap = found["differences"][0]["makespan"]["mean"]
    assert gap == pytest.approx(ran["makespan"] - simulated["samples"][0]["makespan"])


def test_a_real_cluster_must_be_named_and_confirmed_and_is_left_clean(replay, slurm, tmp_path):
    command = [BIN / "swhen", *replay, "--live", "--scenario", "fixed", "--cluster"]
    options = {"env": slurm.env, "cwd": tmp_path, "text": True, "stderr": subprocess.PIPE}

    def jobs(states):
        listed = slurm.run("squeue", "-h", "-t", states, "-n", "swhen-replay", "-o%i").stdout
        return set(listed.split())

    before = jobs("all")
    wrong = subprocess.run([*command, "big", "--yes"], **options)
    assert wrong.stderr == "swhen: Slurm's commands here reach the cluster sandbox, not big\n"
    declined = subprocess.run([*command, "sandbox"], input="\n", **options)
    assert declined.returncode == 1
    assert declined.stderr.startswith("Submit 4 jobs to sandbox, to load 4 nodes for about 20 s?")
    assert jobs("all") <= before  # Slurm forgets those that are over.

    with subprocess.Popen([*command, "sandbox", "--yes"], **options) as replaying:
        eventually(lambda: jobs("pending,running"))
        replaying.send_signal(signal.SIGTERM)
    assert not jobs("pending,running")
    assert not list(tmp_path.glob("swhen-replay-*"))
