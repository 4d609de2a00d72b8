import os
from datetime import UTC, datetime

import pytest

from support import SAMPLES
from swhen.jobs.errors import SwhenError
from swhen.jobs.sbatch import parse_submission
from swhen.jobs.sbatch_meanings import IGNORED, MEANINGS, MOMENTS, UNMODELLED
from swhen.jobs.sbatch_moments import parse_moment
from swhen.jobs.sbatch_syntax import OPTIONS, usual_name
from swhen.jobs.sbatch_variables import VARIABLES
from swhen.jobs.submission import Submission


def parse(line, **environment):
    return parse_submission(line.split(), environment)._replace(work_dir="")


@pytest.mark.parametrize(
    ("line", "fields"),
    [
        (
            "-p a,b -N2-8 -t 2-12",
            {"partition": "a,b", "nodes": 2, "max_nodes": 8, "time_limit": 216_000},
        ),
        ("--part=a --ntasks 3 --time=30:00", {"partition": "a", "tasks": 3, "time_limit": 1800}),
        ("-Hn4 -c 2", {"is_held": True, "tasks": 4, "cpus_per_task": 2}),
        ("--gres=gpu:a100:2", {"gpus_per_node": 2, "gpu_type": "a100"}),
        ("-G v100:3", {"gpus": 3, "gpu_type": "v100"}),
        ("--mem=4G", {"memory_per_node_mb": 4096}),
        (
            "--gres=scratch:9 --time-min=2",
            {"gres": "scratch:9", "has_constraints": True, "time_min": 120},
        ),
        ("-t UNLIMITED", {"time_limit": 0}),
        ("-d afterok:3 --begin=now", {"dependency": "afterok:3", "has_dependency": True}),
        ("--requeue --mail-type END -o -N --nice=5", {"nice": 5}),
        (
            "--exclusive -C fast",
            {"is_exclusive": True, "constraint": "fast", "has_constraints": True},
        ),
        ("--exclusive=allocation", {"is_exclusive": True}),
        ("--exclusive -s", {"oversubscribes": True}),  # As on 22.05; later releases refuse it.
        ("--exclusive=user", {"unmodelled": ("--exclusive=user",)}),
        ("-t 0:30 --mem=1025k", {"time_limit": 60, "memory_per_node_mb": 2}),
        ("-N 1,2", {"nodes": 1, "max_nodes": 2}),
        ("-N 1-4:2", {"nodes": 1, "max_nodes": 3, "unmodelled": ("--nodes",)}),
        ("--tres-per-task=gres/gpu:1,cpu=3", {"gpus_per_task": 1, "cpus_per_task": 3}),
        ("--tres-per-task=gres/gpu:3090=2", {"gpus_per_task": 2, "gpu_type": "3090"}),
        ("--tres-per-task=license/a=1", {"unmodelled": ("--tres-per-task",)}),
        (
            "--gres=gpu:a:1,gpu:b,mps:1k",
            {"gres": "gpu:a:1,gpu:b:1,mps:1024", "has_constraints": True},
        ),
        ("-G a:1,b:2", {"gpus": 3, "unmodelled": ("--gpus",)}),
        ("--gres=gpu:2 --gres=none", {}),
        ("--hint=nomultithread", {"threads_per_core": 1}),
        ("--hint=nomultithread --threads-per-core=2", {"threads_per_core": 2}),
        ("-B 2:*:2", {"sockets_per_node": 2, "threads_per_core": 2, "tasks": 4}),
        ("-M here -a [1-9:2%3]", {"clusters": "here", "array": "1-9:2%3"}),
        (
            "--container-image ubuntu --spread-segments -n2",
            {"tasks": 2, "unmodelled": ("--container-image", "--spread-segments")},
        ),
    ],
)
def test_spellings(line, fields):
    assert parse(line) == Submission(**fields)


def test_the_command_line_beats_the_environment_which_beats_the_script(tmp_path):
    script = tmp_path / "job.sh"
    script.write_text(
        "#!/bin/sh\n\n# remark\n#SBATCH -p one -t 1 -N 1 # why\n#SBATCH --mem=1G -J 'a b'\n"
        "true\n#SBATCH -N 9\n"
    )
    parsed = parse(f"-p three {script} -N 7", SBATCH_PARTITION="two", SBATCH_TIMELIMIT="2")
    assert parsed == Submission("", "three", 120, 1, 1, memory_per_node_mb=1024, name="a b")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-t soon", "--time: a time must be MIN, "),
        ("-N 0", "--nodes: it must be from 1 to 2,147,483,647, not 0"),
        ("-N 8-2", "--nodes: a range must rise, not run 8-2"),
        ("--mem lots", "--mem: memory must be a size such as 500M or 4G, not 'lots'"),
        ("-G many", "--gpus: it must be COUNT or TYPE:COUNT, not 'many'"),
        ("--nodez 2", "--nodez is not an option of sbatch"),
        ("--node 2", "--node could be any of --nodefile, --nodelist, --nodes"),
        ("--mem 1 --mem-per-cpu 1", "--mem and --mem-per-cpu exclude each other"),
        ("/bin/sh", "/bin/sh is not a batch script"),
        ("--tiem=5", "--tiem is not an option of sbatch; --time is"),
        (
            "--ntask_per_nodes=5",
            "--ntask_per_nodes is not an option of sbatch; --ntasks-per-node is",
        ),
        (
            "--mem=1.5G",
            "--mem: memory must be a size such as 500M or 4G, in whole units, not '1.5G'",
        ),
        ("--array=5-1", "--array: a range must rise, not run 5-1"),
        ("--begin=now+9999999days", "--begin: it must be between the years 1970 and 2242"),
        ("--gpus=9300000000000000000", "--gpus: it must be from 1 to"),
        ("-w a[1-999]b[1-999]", "--nodelist: it may name at most 65,536 nodes"),
        ("-F absent", "--nodefile: cannot read absent: No such file"),
        ("--spank-flag absent.sh", "cannot read the script absent.sh"),
        ("/dev/zero", "/dev/zero is not a batch script"),
        ("-p", "-p needs a value"),
        ("absent.sh", "cannot read the script absent.sh: No such file or directory"),
    ],
)
def test_mistakes_are_named(line, message):
    with pytest.raises(SwhenError) as error:
        parse(line)
    assert str(error.value).startswith(message)


def test_a_mistake_in_a_script_has_its_line(tmp_path):
    (tmp_path / "job.sh").write_text("#!/bin/sh\n#SBATCH -N two\n")
    with pytest.raises(SwhenError, match=r"job\.sh, line 2: --nodes: a count must be a number"):
        parse(str(tmp_path / "job.sh"))


def script(tmp_path, *lines):
    (tmp_path / "job.sh").write_text("\n".join(["#!/bin/sh", *lines, ""]))
    return tmp_path / "job.sh"


def test_every_option_and_variable_up_to_26_05_has_one_treatment():
    known = (SAMPLES / "sbatch-options.txt").read_text().split()
    assert {word[2:] for word in known if word.startswith("--")} <= set(OPTIONS)
    assert {word for word in known if not word.startswith("--")} == set(VARIABLES)
    treated = sorted([*MEANINGS, *MOMENTS, *IGNORED, *UNMODELLED])
    assert treated == sorted(set(map(usual_name, OPTIONS)))
    assert set(VARIABLES.values()) <= set(treated)
    for name in UNMODELLED:
        assert f"--{name}" in parse(f"--{name} --parsable").unmodelled


def test_variables_that_are_switches_and_variables_that_yield():
    assert parse("", SBATCH_OVERCOMMIT="", SBATCH_EXCLUSIVE="", SBATCH_USE_MIN_NODES="0") == (
        Submission(overcommits=True, is_exclusive=True)
    )
    assert parse("--mem=5", SBATCH_MEM_PER_CPU="1") == Submission(memory_per_node_mb=5)
    with pytest.raises(SwhenError, match=r"SBATCH_MEM_PER_CPU: .* exclude each other"):
        parse("", SBATCH_MEM_PER_CPU="1", SBATCH_MEM_PER_NODE="1")


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("now+90", "2030-06-15T10:31:30"),
        ("now + 2 Hours", "2030-06-15T12:30"),
        ("now-1week", "2030-06-08T10:30"),
        ("10:30", "2030-06-16T10:30"),
        ("4:05:06 PM", "2030-06-15T16:05:06"),
        ("12:00am", "2030-06-16T00:00"),
        ("teatime", "2030-06-15T16:00"),
        ("tomorrow", "2030-06-16T00:00"),
        ("noon tomorrow", "2030-06-16T12:00"),
        ("2031-01-02T03:04", "2031-01-02T03:04"),
        ("0102", "2031-01-02T00:00"),
        ("07/04/32-9:00", "2032-07-04T09:00"),
        ("uts2000000000", "2033-05-18T03:33:20"),
    ],
)
def test_moments(text, moment):
    now = int(datetime(2030, 6, 15, 10, 30, tzinfo=UTC).timestamp())
    assert parse_moment(text, now) == datetime.fromisoformat(f"{moment}Z").timestamp()


def test_later_components_inherit_only_some_options(tmp_path):
    lines = ["#SBATCH -p gpu -G1 -t5 -A lab --mem=1G", "#SBATCH hetjob", "#SBATCH -N2 -t9"]
    first = parse(f"{script(tmp_path, *lines)}")
    (second,) = first.components
    assert (first.partition, first.gpus, first.nodes, first.time_limit) == ("gpu", 1, None, 300)
    assert (second.partition, second.gpus, second.nodes, second.time_limit) == ("", None, 2, 540)
    assert (second.account, second.memory_per_node_mb) == ("lab", 1024)
    assert (first.is_heterogeneous, second.is_heterogeneous) == (True, True)


def test_a_colon_among_a_script_s_own_arguments_parts_nothing(tmp_path):
    assert not parse(f"{script(tmp_path)} a : b").is_heterogeneous


def test_pbs_directives_are_read_unless_told_otherwise():
    pbs = SAMPLES / "scripts/pbs.sh"
    assert parse(f"{pbs}") == Submission("", "", 12 * 3600, 2, 2, 8, name="pbs.sh")
    assert parse(f"--ignore-pbs {pbs}") == Submission(name="pbs.sh")
    assert parse(f"{pbs}", SBATCH_IGNORE_PBS="1") == Submission(name="pbs.sh")


def test_a_file_of_nodes_is_read(tmp_path):
    (nodes := tmp_path / "nodes").write_text("n1*2\n# n9\nn1\nn[3-4] # two\n")
    assert parse(f"-F {nodes}").nodelist == parse(f"-x {nodes}").exclude == "n1,n[3-4]"
    assert parse("", SLURM_HOSTFILE=str(nodes)).nodelist == "n1,n[3-4]"
    nodes.write_text("".join(f"node{number}\n" for number in range(5000)))
    assert parse(f"-F {nodes}").nodelist == "node[0-4999]"


def test_burst_buffer_directives_are_named(tmp_path):
    assert parse(f"{script(tmp_path, '#DW jobdw capacity=1TB')}").unmodelled == ("--bbf",)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("never-crlf.sh", "has DOS line breaks"),
        ("never-mem-fraction.sh", "line 2: --mem: .* in whole units"),
        ("never-mem-twice.sh", "line 3: --mem and --mem-per-cpu exclude each other"),
    ],
)
def test_scripts_that_sbatch_refuses(name, message):
    with pytest.raises(SwhenError, match=message):
        parse(f"{SAMPLES / 'scripts' / name}")


def test_bytes_that_are_no_utf_8_are_spelt_out_as_in_the_queue(tmp_path, monkeypatch):
    latin = os.fsdecode(b"caf\xe9")
    (tmp_path / latin).mkdir()
    monkeypatch.chdir(tmp_path / latin)
    (tmp_path / latin / latin).write_bytes(b"#!/bin/sh\n#SBATCH -A caf\xe9 -q caf\xc3\xa9\ntrue\n")
    asked = parse_submission([latin], {})
    assert (asked.name, asked.account, asked.qos) == (r"caf\xe9", r"caf\xe9", "café")
    assert asked.work_dir == rf"{tmp_path}/caf\xe9"
