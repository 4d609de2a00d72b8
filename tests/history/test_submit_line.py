"""A job's nodes, options and GPUs, from accounting's NodeList, Constraints and SubmitLine."""

import time
from datetime import UTC

import pytest

from support import SAMPLES, eventually, job
from swhen.history.formats import read_log
from swhen.history.importing import import_logs
from swhen.history.sacct_fields import parse_job
from swhen.history.store import open_store
from swhen.jobs.submission import Submission
from swhen.slurm.accounting import read_window

ROW = {"jobid": "1", "submit": "1700000000", "start": "1700000010", "end": "1700000020"}
ROW |= {"reqtres": "cpu=4,node=2", "nodelist": "n[1-2]"}


def parse(**fields):
    return parse_job(ROW | fields, UTC)


@pytest.mark.parametrize(
    ("line", "gpus", "kind"),
    [
        ("sbatch --gres=gpu:a100:2 job.sh", 4, "a100"),
        ("/usr/bin/sbatch -G3 job.sh --gpus=9", 3, ""),
        ("srun --pty -n4 --gpus-per-task=2 bash -l", 8, ""),
        ("salloc --gres=gpu:a:1,gpu:b:1", 4, ""),
        ("sbatch --wrap python train.py --gpus 4", 0, ""),
        ("sbatch --wrap sleep 5 --gres=gpu:1", 2, ""),
        ("sbatch job.sh", 0, ""),
    ],
)
def test_gpus_that_the_tres_lack_come_from_the_command_line(line, gpus, kind):
    request = parse(submitline=line).request
    assert (request.gpus, request.gpu_type, request.cpus) == (gpus, kind, 4)


def test_the_tres_are_the_truth_where_they_have_gpus():
    assert parse(submitline="sbatch -G8 x", reqtres="cpu=1,gres/gpu=2").request.gpus == 2


def test_options_and_constraints_are_read_and_no_file_is_opened(tmp_path):
    (nodes := tmp_path / "nodes").write_text("n1\n")
    (script := tmp_path / "job.sh").write_text("#!/bin/sh\n#SBATCH -N9\n")
    found = parse(submitline=f"sbatch -n4 -F {nodes} -b noon {script}", constraints="a|b")
    assert found.submission == Submission(
        tasks=4, constraint="a|b", has_constraints=True, unmodelled=("--begin", "--nodefile")
    )


def test_a_component_takes_its_own_part_of_the_line():
    found = parse(jobid="7+1", submitline="sbatch -G1 : -n3 job.sh")
    assert found.submission == Submission(tasks=3, is_heterogeneous=True)
    assert found.request.gpus == 0


@pytest.mark.parametrize("line", ["", "sbatch -Z", "sbatch -N", "sbatch -n1+", "rest", " "])
def test_a_line_that_does_not_parse_costs_only_the_options(line):
    assert parse(submitline=line) == parse()


@pytest.mark.parametrize(
    ("text", "kept"), [("n[1-2],g7", True), ("n[1-+", False), ("None assigned", False)]
)
def test_the_node_list_is_kept_if_it_is_whole(text, kept):
    assert parse(nodelist=text).allocation.node_list == (text if kept else "")


@pytest.mark.parametrize("version", ["22.05.8", "24.11.5", "26.05.5"])
def test_slurm_s_json_has_the_options(version):
    jobs = read_log(SAMPLES / version / "sacct.json.gz")[0]
    told = [each for each in jobs if each.submission and each.submission.time_limit]
    assert told or version == "22.05.8"
    assert all(each.submission.time_limit == each.request.time_limit for each in told)
    assert all(each.allocation.node_list for each in jobs if each.run_time)


@pytest.mark.parametrize("line", ["sbatch job.sh", "sbatch -G1 job.sh"])
def test_accounting_replaces_neither_the_gpus_nor_the_options_that_a_poll_stored(tmp_path, line):
    polled = job(1, 1700000000, gpus=2)._replace(submission=Submission(gpus=2, constraint="a"))
    with open_store(tmp_path / "db", create=True) as store:
        store.jobs.add([polled])
    row = ROW | {"submitline": line}
    (tmp_path / "log").write_text("|".join(row) + "\n" + "|".join(row.values()) + "\n")
    import_logs(tmp_path / "db", [tmp_path / "log"])
    with open_store(tmp_path / "db") as store:
        (stored,) = store.jobs.read()
    assert (stored.end, stored.allocation.node_list) == (1700000020, "n[1-2]")
    assert (stored.request.gpus, stored.submission) == (2, polled.submission)


def test_real_sacct_tells_the_nodes_and_the_options(slurm, monkeypatch):
    began = int(time.time())
    job_id = slurm.submit("-pgpu", "--gres=gpu:a100:2", "--nice=4", script="true | true")
    for name, value in slurm.env.items():
        monkeypatch.setenv(name, value)

    def ended():
        jobs = read_window(began - 60, int(time.time()) + 60, timeout=60)
        return [each for each in jobs if each.job_id == job_id and each.end]

    (found,) = eventually(ended)
    assert (found.submission.gpus_per_node, found.submission.nice) == (2, 4)
    assert found.allocation.node_list == slurm.field(job_id, "%N")
