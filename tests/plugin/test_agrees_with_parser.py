"""Real sbatch and the plugin tell of the same job as swhen's own reading of the command line."""

import shlex
import socket
import tempfile
from contextlib import suppress

import pytest

from real_slurm import real_slurm
from support import SAMPLES
from swhen.jobs.associations import AccountingLimits
from swhen.jobs.errors import SwhenError
from swhen.jobs.hosts import expand_hosts
from swhen.jobs.resolve import resolve
from swhen.jobs.sbatch import parse_submission
from swhen.service.plugin.protocol import MAX_REQUEST, decode_request
from swhen.slurm.site_description import read_site

UNRESOLVED = (
    *("name", "work_dir", "partition", "prefer", "dependency", "begin", "deadline", "array"),
    *("nice", "is_held", "has_dependency", "begins_later", "oversubscribes"),
    *("has_constraints", "unmodelled"),
)
"""The fields that `resolve` does not go by."""
LINES = """
    -t0:30
    -N2 -n5 -c2 -t1-2 --time-min=10 --mem=1025k -A lab -q high -J x -D /var --reservation=r
    -N2-4 --use-min-nodes --contiguous --tmp=1G --mincpus=3 --nice
    -N4 -n2 --nice=-5 -t unlimited --time-min=0
    -n5 --ntasks-per-node=2
    -n5 --ntasks-per-node=4 --mincpus=4
    -N2 --ntasks-per-node=2 -c2 --mem-per-cpu=100
    --ntasks-per-node=3
    -N1 -n16 -O
    -n4 --ntasks-per-socket=2 --ntasks-per-core=1
    -N2 --sockets-per-node=1 --cores-per-socket=2
    --cores-per-socket=2 --threads-per-core=1
    -B 1:2:1
    -B *:2 -N2
    -B 1:2 -n3
    -n2 --hint=nomultithread
    -N2 --hint=memory_bound
    -n2 --hint=multithread
    -n2 --hint=compute_bound --ntasks-per-core=1
    -w n[1-2] -x n4
    -w n1 -N2 -C a&b --prefer=c -L x:2,y
    --exclusive --mem=0
    --exclusive=user
    -s -H -d afterok:1,singleton -a 1-9:2%3
    -b 2040-02-03T04:05 --deadline=03/04/41
    -b 'tomorrow 4:30pm' --deadline=2040-02-31
    -b now
    -pgpu --gres=gpu
    -pgpu --gres=gpu:a100:1,gpu:v100:1
    -pgpu --gpus=a100:2 --mem-per-gpu=1G --cpus-per-gpu=2
    -pgpu -n2 --gpus-per-task=1
    -pgpu -n2 --ntasks-per-gpu=1
    -pgpu -G2 --ntasks-per-gpu=2
    -pgpu -N2 --gpus-per-node=v100:1 --gres-flags=enforce-binding
    -pgpu -G4 --gpus-per-node=2
    -pgpu --gpus-per-socket=1 --sockets-per-node=1
    --switches=1 --spread-job --reboot --priority=5 --batch=a -Ca --mcs-label=m --delay-boot=1
    -pgpu -G1 -t5 --mem=1G -xn1 --exclusive --nice=3 -Jj : -N2 : -n3 --mem=2G
    --mem=1G : --mem-per-cpu=1G
    --mem-per-cpu=1G : --mem=1G
    SBATCH_MEM_PER_CPU=5 --mem=7
    SBATCH_MEM_PER_CPU=5 SBATCH_MEM_PER_NODE=6
    SBATCH_OVERCOMMIT= SBATCH_EXCLUSIVE= SBATCH_USE_MIN_NODES=0 -n2
    SBATCH_THREADS_PER_CORE=2 --hint=nomultithread -n2
    --mem=1.5G
    --mem=1 --mem-per-gpu=1
    -pgpu -G1 -c1 --cpus-per-gpu=1
    -pgpu --ntasks-per-gpu=1 --ntasks-per-node=1 -G1
    --exclusive=all
    --hint=fast
    --hold=yes
    -n0
    -c1.5
    -b now+5min
    -b 25:00
    -b 2040-01-02 --deadline=2040-01-01
"""
DIRECTIVES = [
    "#SBATCH -N\n#SBATCH 2 -J 'a b'#c -n9\n  #SBATCH -c2\n#SLURM -t5",
    "#SBATCH -pgpu -G1 -t5\n#SBATCH HetJob\n#SBATCH -N2",
    "#SBATCH -t9\ntrue\n#PBS -l select=2:ncpus=4:mpiprocs=2:mem=1gb -l walltime=1:00:00 -N p",
    "#PBS -l nodes=1:ppn=2+n3,pmem=1gb,file=2gb -t 1-3 -W depend=afterok:1 -V -j oe -h",
    "#PBS -q gpu -l naccelerators=2,mem=500mb",
    "#BSUB -n 2,4 -W 10 -q main -J b -x\n#BSUB -m 'n1 n2'\n#PBS -l nodes=4",
    "#BSUB -R span",
    "#SBATCH -N = 2",
    "#SBATCH -J 'open",
]


@pytest.fixture(scope="module")
def cluster(needs_real_slurm):
    """A Slurm whose plugin calls the test's own socket, and that Slurm's site."""
    with (
        real_slurm(synthetic=False) as slurm,
        tempfile.TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener,
    ):
        listener.bind(f"{folder}/sock")
        listener.listen(100)
        listener.setblocking(False)
        (slurm.folder / "job_submit_swhen.conf").write_text(f"Socket={folder}/sock\nDeadlineMs=1\n")
        slurm.restart_controller()
        with pytest.MonkeyPatch.context() as patch:
            for name, value in slurm.env.items():
                patch.setenv(name, value)
            site = read_site(60)
        yield slurm, listener, site


def told(cluster, arguments, variables, mode="--test-only"):
    """A submission for each component. There is none if sbatch itself refuses the job."""
    slurm, listener, _ = cluster
    slurm.run("sbatch", mode, *arguments, env=variables, check=False)
    submissions = []
    with suppress(BlockingIOError):
        while True:
            with listener.accept()[0] as connection:
                submissions.append(decode_request(connection.recv(MAX_REQUEST)).submission)
    return submissions


def meaning(submission, site):
    partition = submission.partition or "main"
    demand = resolve(submission._replace(user=""), partition, site, AccountingLimits())
    fields = {name: getattr(submission, name) for name in UNRESOLVED}
    hosts = {"layout": None, "nodelist": expand_hosts(demand.layout.nodelist)}
    return fields | demand._asdict() | demand.layout._asdict() | hosts


def assert_agreement(cluster, arguments, variables=None):
    expected, site = told(cluster, arguments, variables), cluster[2]
    if not expected:
        with pytest.raises(SwhenError):
            parse_submission(arguments, variables or {})
        return
    first = parse_submission(arguments, variables or {})
    for ours, theirs in zip((first, *first.components), expected, strict=True):
        assert meaning(ours, site) == meaning(theirs, site)


@pytest.fixture(autouse=True)
def _where_sbatch_runs(monkeypatch):
    monkeypatch.chdir("/tmp")


@pytest.mark.parametrize("line", [line.strip() for line in LINES.strip().splitlines()])
def test_command_lines(cluster, line):
    words = shlex.split(line)
    variables = dict(word.split("=") for word in words if word.startswith("SBATCH_"))
    options = [word for word in words if not word.startswith("SBATCH_")]
    assert_agreement(cluster, ["--wrap=true", *options], variables)


@pytest.mark.parametrize(
    "path", sorted((SAMPLES / "scripts").iterdir()), ids=lambda path: path.name
)
def test_sample_scripts(cluster, path):
    assert_agreement(cluster, [str(path)])


@pytest.mark.parametrize("directives", DIRECTIVES)
@pytest.mark.parametrize("options", ["", "--mem-per-cpu=5 -t7"])
def test_directives(cluster, tmp_path, directives, options):
    (tmp_path / "job.sh").write_text(f"#!/bin/sh\n{directives}\ntrue\n")
    assert_agreement(cluster, [*options.split(), str(tmp_path / "job.sh")])


def test_what_does_not_fit_in_a_call_is_named(cluster):
    many = ":".join(map(str, range(1, 900)))
    hosts = ",".join(f"n{number}x" for number in range(700))
    (asked,) = told(cluster, [f"-dafterok:{many}", "-w", hosts, "-xn2", "-N700", "--wrap=:"], {})
    assert (asked.dependency, asked.exclude) == (f"afterok:{many}", "n2")
    assert (asked.nodelist, asked.unmodelled) == ("", ("--nodelist",))
    (asked,) = told(cluster, [f"-dafterok:{many}:{many}", "--wrap=:"], {})
    assert (asked.has_dependency, asked.dependency) == (True, "")
    assert asked.unmodelled == ("--dependency",)


def test_only_a_real_submission_shows_the_plugin_that_it_has_components(cluster):
    arguments = ["-N1", ":", "-N2", "--wrap=true"]
    assert [each.is_heterogeneous for each in told(cluster, arguments, {})] == [False, False]
    submitted = told(cluster, arguments, {}, mode="--hold")
    assert [(each.nodes, each.is_heterogeneous) for each in submitted] == [(1, True), (2, True)]
