"""cli_filter.lua in the real sbatch, srun and salloc, without swhen's plugin in slurmctld."""

import os
import signal

import pytest

from support import ROOT, eventually, refusal
from swhen.cli.cli_filter import submission_in
from swhen.client import parse_submission

FILTER = ROOT / "slurm_plugin/cli_filter.lua"


@pytest.fixture(scope="module")
def _filtered(_one_slurm_for_all):
    """The filter is switched on while slurmctld runs. A busy test machine needs more patience."""
    slurm = _one_slurm_for_all
    with slurm.configured("JobSubmitPlugins=logging"):
        with (slurm.folder / "slurm.conf").open("a") as conf:
            conf.write("CliFilterPlugins=lua\n")
        yield


@pytest.fixture
def slurm(slurm, _filtered):
    with_longer_timeout = FILTER.read_text().replace("KILL 3 ", "KILL 60 ")
    (slurm.folder / "cli_filter.lua").write_text(with_longer_timeout)
    eventually(lambda: "%" in "".join(slurm.note()))
    return slurm


def with_swhen(folder, script):
    """The environment in which `swhen` is this shell script."""
    (folder / "swhen").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "swhen").chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


def test_a_test_only_call_gets_the_odds_and_slurm_s_own_line(slurm):
    lines = slurm.run("sbatch", "--test-only", "-N2", "-t30", "--wrap=true").stderr.splitlines()
    assert lines[0].startswith("sbatch: swhen: likely to start")
    assert lines[1].startswith("sbatch: swhen: odds of starting within 10 min")
    assert "to start at" in lines[-1]
    assert "srun: swhen: likely to start" in slurm.run("srun", "--test-only", "true").stderr


@pytest.mark.parametrize(
    "options",
    [
        "-N2-3 -n6 -t 1-02:03:00 -p main --mem=2G -J it's",
        "-N1 --ntasks-per-node=2 -c2 --mem-per-cpu=500 --exclusive --time-min=5",
        "-p gpu --gres=gpu:a100:2 -A physics -q high -D /var",
        "-p gpu --gpus=v100:1 -t unlimited --hold -d singleton -b 2040-01-01T12:00 -w n4",
        "--mem=0 -b now --gpus-per-node=2 --exclusive=user",
        "-n4 --ntasks-per-core=1 -B 1:2 -O -s --contiguous --use-min-nodes --tmp=1G --nice=7",
        "-p gpu -G1 --mem-per-gpu=1G -C a --prefer=b -x n[1-2] -L x:2 -a 1-5%2 --switches=1",
        "--hint=nomultithread --mincpus=2 --deadline=2040-01-01 --tasks-per-node=2 --reboot",
        "",
    ],
)
def test_the_daemon_is_asked_about_the_job_as_it_was_put(slurm, tmp_path, monkeypatch, options):
    script = tmp_path / "job.sh"
    script.write_text("#!/bin/sh\n#SBATCH --time=45 --cpus-per-task=1\ntrue\n")
    env = with_swhen(tmp_path, f'printf %s "$2" >{tmp_path}/asked')
    slurm.run("sbatch", "--test-only", *options.split(), script, env=env, check=False)
    monkeypatch.chdir("/tmp")
    expected = parse_submission([*options.split(), str(script)], {})
    assert submission_in((tmp_path / "asked").read_text()) == expected


def test_what_a_user_wrote_never_reaches_a_shell(slurm, tmp_path):
    name = f"'; touch {tmp_path}/a; '$(touch {tmp_path}/b)\"`touch {tmp_path}/c`\n%s\u00e9"
    assert slurm.note("-J", name)[0].startswith("likely to start")
    assert list(tmp_path.iterdir()) == []


def test_a_real_submission_runs_nothing_and_prints_nothing(slurm, tmp_path):
    env = with_swhen(tmp_path, f"touch {tmp_path}/ran")
    assert slurm.run("sbatch", "-o/dev/null", "--wrap=true", env=env).stderr == ""
    assert slurm.run("srun", "-Q", "echo", "hello", env=env).stdout == "hello\n"
    slurm.run("salloc", "true", env=env)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "script", ["exit 1", "echo Traceback >&2; head -c 9999 /dev/urandom", "sleep 600 & sleep 600"]
)
def test_a_broken_or_hung_swhen_costs_only_the_note(slurm, tmp_path, script):
    (slurm.folder / "cli_filter.lua").write_text(FILTER.read_text())
    result = slurm.run("sbatch", "--test-only", "--wrap=true", env=with_swhen(tmp_path, script))
    assert [" to start at " in line for line in result.stderr.splitlines()] == [True]


def test_so_does_a_missing_swhen_or_a_stopped_daemon(slurm):
    (slurm.folder / "cli_filter.lua").write_text(FILTER.read_text())
    program = slurm.run("sh", "-c", "command -v sbatch").stdout.strip()
    result = slurm.run(program, "--test-only", "--wrap=true", env={"PATH": "/nowhere"})
    assert len(result.stderr.splitlines()) == 1
    slurm.kill("swhend", signal.SIGSTOP)
    try:
        assert slurm.note() == []
    finally:
        slurm.kill("swhend", signal.SIGCONT)


def test_it_follows_a_site_s_own_filter_and_keeps_its_verdict(slurm):
    ours = (slurm.folder / "cli_filter.lua").rename(slurm.folder / "swhen.lua")
    (slurm.folder / "cli_filter.lua").write_text(f"""
        function slurm_cli_setup_defaults(options) options["hold"] = "" return slurm.SUCCESS end
        function slurm_cli_post_submit() return slurm.SUCCESS end
        function slurm_cli_pre_submit(options)
            return options["partition"] == "short" and slurm.ERROR or slurm.SUCCESS
        end
        pcall(dofile, "{ours}")
    """)
    held = slurm.run("sbatch", "--test-only", "--wrap=true", check=False)
    assert "swhen: no odds: the job is held" in held.stderr
    refused = slurm.run("sbatch", "--test-only", "-pshort", "--wrap=true", check=False)
    assert refused.returncode != 0
    assert "swhen" not in refused.stderr


def test_a_heterogeneous_job_is_told_what_the_odds_are_for(slurm):
    result = slurm.run("sbatch", "--test-only", "-N1", ":", "-N1", "--wrap=true", check=False)
    assert result.stderr.count("likely to start") == 1
    assert "for the first component alone" in result.stderr


@pytest.mark.parametrize("options", ["{", "[]", '{"nodes": "many"}'])
def test_note_names_what_is_wrong_with_its_options(options):
    assert refusal("note", options).startswith(("swhen: the options ", "swhen: --nodes: "))
