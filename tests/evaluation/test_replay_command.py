import json
import re

import pytest

from support import BIN, SAMPLES, refusal, swhen

SWEEP = "--policy", "easy", "--policy", "wspt", "--run-times", "limits", "--json"


@pytest.fixture
def log(tmp_path):
    """Three jobs for all 4 CPUs: one running, and then a long and a short one waiting."""
    records = (
        f"{number} {number} 0 {run} 4 -1 -1 4 {run} -1 1 1 {number} 1 1 -1 -1 -1"
        for number, run in ((1, 100), (2, 1000), (3, 200))
    )
    path = tmp_path / "<three>.swf"
    path.write_text("\n".join(["; MaxProcs: 4", *records, ""]))
    return path


def assert_the_sweep(output):
    runs = json.loads(output)["runs"]
    found = [(run["label"], run["max_wait"], run["winners"], run["losers"]) for run in runs]
    assert found == [("easy, limits", 1098, 0, 0), ("wspt, limits", 299, 1, 1)]


def test_json_has_the_headline_figures_at_the_top(log):
    found = json.loads(swhen("replay", log, "--policy", "wspt", "--json").stdout)
    assert (found["jobs"], found["max_wait"], found["run_times"]) == (3, 299, "predicted")
    assert found["mean_wait"] == pytest.approx((299 + 98) / 3)
    assert found["mean_bounded_slowdown"] == pytest.approx((1 + 1.299 + 1.49) / 3)


def test_a_sweep_on_local_cores(log):
    assert_the_sweep(swhen("replay", log, *SWEEP, "--workers", 2).stdout)


def test_a_sweep_as_a_slurm_array(log, slurm):
    replay = "env", "-C", log.parent, BIN / "swhen", "replay", log, *SWEEP, "--slurm"
    earlier = slurm.submit("--hold")
    assert_the_sweep(slurm.run(*replay, "--sbatch", "time=5").stdout)
    tasks = slurm.run("squeue", "-hr", "-t", "all", "-j", earlier + 1, "-o", "%K").stdout
    assert sorted(tasks.split()) == ["0", "1"]

    refused = slurm.run(*replay, "--sbatch", "partition=nowhere", check=False)
    assert refused.returncode == 1
    assert re.fullmatch(r"swhen: sbatch refused the sweep: .*nowhere\n", refused.stderr)
    assert list(log.parent.iterdir()) == [log]


def test_many_policies_fit_the_terminal_and_share_one_report(log):
    report = log.with_name("report.html")
    options = "--partition a:4 --partition b:2:1.5 --guard 1 --guard 1-0 --run-times exact"
    arguments = *options.split(), "--placement", "round-robin", "--workers", 1, "--report", report
    shown = swhen("replay", log, *arguments, env={"COLUMNS": "80"}).stdout
    page = report.read_text()
    for label in "easy, exact, by round-robin", "wspt, exact, by round-robin, guard 24 h":
        assert label in shown
        assert f"<th>{label}</th>" in page
    assert "…" not in shown
    assert "&lt;three&gt;.swf: 3 jobs simulated on modelled partitions" in page
    assert "<td>Longest wait</td><td>18.3 min</td><td>18.3 min</td><td>5.0 min</td>" in page
    assert page.count("<img") == 2


def test_a_sacct_log_is_replayed_too():
    log = SAMPLES / "24.11.5" / "sacct-P-full-dups.txt"
    found = json.loads(swhen("replay", log, "--policy", "fcfs", "--json").stdout)
    assert found["jobs"] == found["by_partition"]["all"]["jobs"] > 5
    assert 0 < found["utilisation"] <= 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--policy lifo", "'lifo' is not one of 'fcfs', 'easy', 'wspt'"),
        ("--partition a:0", "a partition must be like main:512 or fast:128:1.5, not 'a:0'"),
        ("--partition a:4:0", "a speed must be from 0.001 to 1000, not 0"),
        ("--partition a:4 --partition a:8", "each --partition must have a name of its own"),
        ("--partition a:2", "no job can be replayed: 3 too large for any partition"),
        ("--alpha nan", "alpha must be from 0 to 1, not nan"),
        ("--guard soon", "a time must be MIN"),
        ("--qos-weight high=300", "the weight of high must be from 1 to 255, not 300"),
        ("--report /no/such/folder.html", "cannot write /no/such/folder.html"),
        ("--slurm", "needs sbatch and srun"),
    ],
)
def test_a_mistake_is_named(log, options, message):
    assert message in refusal("replay", log, *options.split(), env={"PATH": str(BIN)})
