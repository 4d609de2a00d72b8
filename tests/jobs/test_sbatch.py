import pytest

from swhen.jobs.errors import SwhenError
from swhen.jobs.sbatch import parse_submission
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
        ("-N1 : -N2", {"is_heterogeneous": True}),
        ("--gres=scratch:9 --time-min=2", {"has_constraints": True, "time_min": 120}),
        ("-t UNLIMITED", {"time_limit": 0}),
        ("-d afterok:3 --begin=now", {"has_dependency": True}),
        ("--requeue --mail-type END -o -N --nice=5", {}),
        ("--exclusive -C fast", {"is_exclusive": True, "has_constraints": True}),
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
