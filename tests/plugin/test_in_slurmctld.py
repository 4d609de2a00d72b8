"""The plugin inside a real slurmctld."""

import re
import signal

import pytest

from real_slurm import real_slurm
from support import eventually, swhen
from swhen.client import Submission


@pytest.fixture(scope="module")
def _one_slurm_for_all(needs_real_slurm, sandbox_db):
    """Not the other files', whose jobs would have taught the daemon other odds."""
    with real_slurm(trained=sandbox_db) as slurm:
        yield slurm


def odds_within_ten_minutes(note):
    return int(re.search(r"10 min [<>]?(\d+)%", note[1])[1])


def run_for_long(slurm, hours, *options):
    """Each use needs hours of its own: a job like one that a test has cancelled is expected to be
    as brief."""
    slurm.wait_for(slurm.submit(*options, f"-t{hours}:00:00", f"-Jlong{hours}"), "RUNNING")
    slurm.wait_for_polls()  # Until then, odds may rest on the jobs that the last test cancelled.


def test_the_odds_fall_as_the_cluster_fills(slurm):
    eventually(lambda: odds_within_ten_minutes(slurm.note("-N2", "-t60")) > 70)
    for _ in range(5):
        slurm.submit("-N4", "--ntasks-per-node=4", "-t", "8:00:00")
    eventually(lambda: odds_within_ten_minutes(slurm.note("-N2", "-t60")) < 40)
    assert slurm.note("-N2", "-t60")[0].startswith("likely to start in about")


def test_an_exclusive_job_waits_for_whole_nodes(slurm):
    run_for_long(slurm, 17, "-N4")
    eventually(lambda: odds_within_ten_minutes(slurm.note("-N4", "--exclusive")) < 30, timeout=15)
    assert odds_within_ten_minutes(slurm.note("-N4")) > 70


def test_odds_that_leave_out_an_option_say_so(slurm):
    assert "leave out --switches" in slurm.note("--switches=1")[-1]
    for options in ["--nodelist=n3"], ["-n4", "-c2", "--gres=gpu:1"]:
        assert not any("leave out" in line for line in slurm.note(*options))


def test_a_full_type_of_gpu_delays_only_the_jobs_that_need_it(slurm):
    def odds(*options):
        return odds_within_ten_minutes(slurm.note("-t30", *options))

    run_for_long(slurm, 19, "-p", "gpu", "--gres=gpu:a100:2")
    eventually(lambda: odds("-p", "gpu", "--gres=gpu:a100:1") < 30, timeout=15)
    assert odds("-p", "gpu", "--gres=gpu:v100:1") > 70
    assert odds("-n2") > 70


def test_a_held_job_gets_no_odds(slurm):
    result = slurm.run("sbatch", "--test-only", "--hold", "--wrap", "true", check=False)
    assert "swhen: no odds: the job is held" in result.stderr
    assert "%" not in result.stderr


@pytest.mark.parametrize(
    ("option", "start"),
    [("--begin=now+2hours", "in about 2 h"), ("--dependency=singleton", "within a minute")],
)
def test_a_job_that_would_not_compete_yet_counts_its_wait_from_now(slurm, option, start):
    slurm.wait_for_polls()
    result = slurm.run("sbatch", "--test-only", option, "--wrap", "true", check=False)
    assert f"swhen: likely to start {start}" in result.stderr


@pytest.mark.parametrize("fate", [signal.SIGSTOP, signal.SIGKILL])
def test_jobs_go_through_untouched_without_the_daemon(slurm, fate):
    slurm.kill("swhend", fate)
    try:
        assert [slurm.note() for _ in range(4)] == [[]] * 4
        job = slurm.submit("-t5", script="true")
        slurm.wait_for(job, "COMPLETED")
        assert slurm.field(job, "%P %l %k") == "main 5:00 (null)"
    finally:
        if fate == signal.SIGSTOP:
            slurm.kill("swhend", signal.SIGCONT)
        else:
            slurm.restart_daemon()
    eventually(slurm.note)


def test_it_keeps_the_message_of_the_site_s_lua_plugin(slurm):
    (slurm.folder / "job_submit.lua").write_text(
        "function slurm_job_submit() slurm.log_user('mind your quota') return slurm.SUCCESS end\n"
        "function slurm_job_modify() return slurm.SUCCESS end\n"
    )
    with slurm.configured("JobSubmitPlugins=lua,swhen"):
        lines = slurm.run("sbatch", "--test-only", "--wrap", "true").stderr.splitlines()
    assert lines[0] == "sbatch: mind your quota"
    assert lines[1].startswith("sbatch: swhen: likely to start")


def test_editing_a_job_passes_through_it(slurm):
    job = slurm.submit("--hold")
    slurm.run("scontrol", "update", f"jobid={job}", "timelimit=7")
    assert slurm.field(job, "%l") == "7:00"


def test_a_submission_counts_at_once_and_a_refused_one_only_until_the_next_poll(slurm):
    def odds():
        with slurm.client() as client:
            return client.forecast(Submission(nodes=2, time_limit=3600)).wait.probabilities[0]

    too_long = "--comment=" + "x" * 2000  # Slurm refuses it for a cause that swhen is not told.
    slurm.restart_daemon(slurm={"poll_seconds": 8})
    try:
        idle = odds()
        for _ in range(10):
            refused = ["sbatch", "-N4", "-n16", "-t", "9:00:00", too_long, "--wrap=true"]
            assert slurm.run(*refused, check=False).returncode != 0
        eventually(lambda: odds() < idle - 0.05, timeout=5)
        eventually(lambda: odds() > idle - 0.05)
    finally:
        slurm.restart_daemon()


def test_it_builds_from_one_command_which_names_what_is_missing(slurm, tmp_path):
    built = swhen("build-plugin", tmp_path, env={"CFLAGS": "-Werror"}).stdout.strip()
    assert built == str(tmp_path / "job_submit_swhen.so")
    failure = swhen("build-plugin", tmp_path, "--slurm-prefix", tmp_path, check=False)
    assert "Slurm's headers are not in" in failure.stderr
