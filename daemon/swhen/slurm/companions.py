"""Asking Slurm for a companion: a job that has as much of each node as its main job has."""

import math
import re
import subprocess
import time
from collections.abc import Sequence
from typing import NamedTuple

from swhen.jobs.resizing import COMPANION_NAME, companion_comment
from swhen.jobs.sbatch_gres import parse_gres
from swhen.jobs.units import MINUTE, count_gpus, parse_count, parse_duration
from swhen.slurm.allocation import TIMEOUT, OwnAllocation, environment_outside_the_job
from swhen.slurm.command import SlurmError, run
from swhen.slurm.resizing import find_allocation

_CLOCK_SKEW_SECONDS = 30
_GRES_FIELDS = ("tres-per-node", "tres-per-task", "tres-per-job", "tres-per-socket")
_HELD_ON_NODES = re.compile(r"^ +Nodes=\S+ CPU_IDs=(\S+) Mem=(\d+) GRES=(\S*)$", re.MULTILINE)


class NodeShare(NamedTuple):
    """What a job has on each of its nodes: the least, where they differ."""

    cpus: int
    memory_mb: int
    """0 where Slurm does not count memory."""
    gres: dict[str, int]
    """By `name` or `name:type`, as the job asked for them."""
    gpus_per_task: int = 0

    @property
    def gpus(self) -> int:
        return sum(count for name, count in self.gres.items() if _is_gpu(name))


def read_share(main: OwnAllocation) -> NodeShare:
    job = main.read("NumCPUs", "NumNodes", *_GRES_FIELDS)
    details = run(["scontrol", "--details", "show", "job", str(main.job_id)], TIMEOUT)
    try:
        share = parse_share([job[field] for field in _GRES_FIELDS], details, main.ranks_per_node)
        # scontrol lists all threads of a core, also where a job is given only one.
        mean_cpus = parse_count(job["numcpus"]) // parse_count(job["numnodes"])
        return share._replace(cpus=min(share.cpus, mean_cpus))
    except ValueError as error:
        raise SlurmError(f"cannot tell what job {main.job_id} holds: {error}") from error


def parse_share(requests: Sequence[str], details: str, ranks_per_node: int) -> NodeShare:
    """`requests` are the job's GRES for each node, each task, the whole job and each socket."""
    per_node, per_task, *others = (parse_gres(text.replace("N/A", "")) for text in requests)
    if not (held := _HELD_ON_NODES.findall(details)):
        raise ValueError("scontrol shows no nodes")
    cpus = min(_count_ids(ids) for ids, _, _ in held)
    memory = min(int(megabytes) for _, megabytes, _ in held)
    gpus = min(count_gpus(gres)[0] for _, _, gres in held)
    per_task = {name: count for name, count in per_task.items() if _is_gpu(name)}
    gres = {name: gpus for request in others for name in request if _is_gpu(name)}
    gres |= {name: min(gpus, count * ranks_per_node) for name, count in per_task.items()}
    return NodeShare(cpus, memory, gres | per_node, sum(per_task.values()))


def submit_companion(
    main: OwnAllocation,
    share: NodeShare,
    nodes: int,
    hosts: Sequence[str],
    held: Sequence[str],
    patience: float,
    script: str,
) -> int:
    """On `hosts` if there are any, and never on those `held`. Returns its id.

    Should its owner die before it starts, Slurm drops it some minutes after `patience` seconds.
    """
    if not (job := find_allocation(main.job_id, TIMEOUT)):
        raise SlurmError(f"job {main.job_id} is not running")
    options = main.inherited_options()
    options["--exclude"] = ",".join([options["--exclude"], *held])
    options |= {"--nodes": str(nodes), "--ntasks-per-node": "1", "--nodelist": ",".join(hosts)}
    options["--cpus-per-task"] = "1" if job.shape.is_exclusive else str(share.cpus)
    if share.memory_mb and options.get("--mem") != "0" and not job.shape.is_exclusive:
        options |= {"--mem": str(share.memory_mb), "--mem-per-cpu": "", "--mem-per-gpu": ""}
    options["--gres"] = ",".join(f"{name}:{count}" for name, count in share.gres.items())
    options["--wckey"] = main.read("WCKey")["wckey"].replace("(null)", "").lstrip("*")
    options["--time"] = str(minutes := _minutes_left(main))
    if minutes:
        options["--deadline"] = f"now+{minutes + math.ceil(patience / MINUTE) + 2}minutes"
    command = [
        *("sbatch", "--parsable", "--no-requeue", "--output=/dev/null", "--chdir=/"),
        *(f"--job-name={COMPANION_NAME}", f"--comment={companion_comment(main.job_id)}"),
        *(["--exclusive"] if job.shape.is_exclusive else []),
        *(f"{name}={value}" for name, value in options.items() if value),
        f"--wrap={script}",
    ]
    return _sbatch(command)


def _minutes_left(main: OwnAllocation) -> int:
    """A time limit with which a job that starts from now on does not end first. 0 is none."""
    if not (limit := parse_duration(main.read("TimeLimit")["timelimit"])):
        return 0
    left = max(0, main.end_time() - time.time()) + _CLOCK_SKEW_SECONDS
    return math.ceil(min(limit, left) / MINUTE)


def _sbatch(command: Sequence[str]) -> int:
    """A refusal takes several lines, of which the first names the limit."""
    environment = environment_outside_the_job()
    try:
        result = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT
        )
    except OSError as error:
        raise SlurmError(f"cannot run sbatch: {error.strerror}") from error
    except subprocess.TimeoutExpired:
        raise SlurmError(f"sbatch gave no answer in {TIMEOUT} s") from None
    if not result.returncode and (named := re.search(rb"^(\d+)(;|$)", result.stdout, re.MULTILINE)):
        return int(named[1])
    said = result.stderr.decode(errors="replace")
    complaints = re.findall(r"error: (.+)", said) or said.splitlines()[-1:]
    raise SlurmError(f"Slurm refused the companion: {'; '.join(complaints)}")


def _is_gpu(name: str) -> bool:
    return name.partition(":")[0] == "gpu"


def _count_ids(ranges: str) -> int:
    bounds = (part.split("-") for part in ranges.split(","))
    return sum(int(pair[-1]) - int(pair[0]) + 1 for pair in bounds)
