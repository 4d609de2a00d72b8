"""Gives a rank what srun would: its share of the step's cores and GPUs, and its number.

mpiexec's own binding counts from the node's first core, which may be another job's. SWHEN_RANK has,
as JSON, into how many `shares` to split the cores, the `gpus` of each rank or 0 if all are shared,
further `variables`, and the `command`, in which mpiexec would take a `:` for its own.
"""

import json
import os
import signal
import sys
from pathlib import Path

GPU_VARIABLES = (
    *("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK"),
)


def share_of_cpus(cores: list[list[int]], rank: int, ranks: int) -> list[int]:
    """`cores` has each core's threads. Ranks share a core only if there are too few."""
    units = cores if len(cores) >= ranks else [[cpu] for core in cores for cpu in core]
    first, end = len(units) * rank // ranks, len(units) * (rank + 1) // ranks
    return [cpu for unit in units[first : max(end, first + 1)] for cpu in unit]


def _own_cores() -> list[list[int]]:
    """Socket by socket."""
    cores: dict[tuple[int, int], list[int]] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        try:
            place = _topology(cpu, "physical_package_id"), _topology(cpu, "thread_siblings_list")
        except (OSError, ValueError):
            place = 0, cpu
        cores.setdefault(place, []).append(cpu)
    return [cores[place] for place in sorted(cores)]


def _topology(cpu: int, name: str) -> int:
    """The file's first number."""
    text = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/{name}").read_text()
    return int(text.partition(",")[0].partition("-")[0])


def _from_mpi(of_mpich: str, of_open_mpi: str) -> str:
    return os.environ.get(of_open_mpi) or os.environ[of_mpich]


def _start(shares: int, gpus: int, variables: dict[str, str], program: list[str]) -> None:
    local_rank = int(_from_mpi("MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK"))
    if shares > 1:
        os.sched_setaffinity(0, share_of_cpus(_own_cores(), local_rank, shares))
    for name in GPU_VARIABLES:
        if gpus and name in os.environ:
            own = os.environ[name].split(",")[local_rank * gpus :][:gpus]
            os.environ[name] = ",".join(own) or os.environ[name]
    os.environ.update(variables)
    os.environ["SLURM_LOCALID"] = str(local_rank)
    os.environ["SLURM_PROCID"] = _from_mpi("PMI_RANK", "OMPI_COMM_WORLD_RANK")
    # Python ignores the first two and mpiexec's daemon the others, and exec would keep that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(program[0], program)
    except OSError as error:
        sys.exit(f"swhen: cannot run {program[0]}: {error.strerror}")


if __name__ == "__main__":
    rank = json.loads(os.environ.pop("SWHEN_RANK"))
    _start(rank["shares"], rank["gpus"], rank["variables"], rank["command"])
