"""`swhen run`: start a malleable MPI program inside a job, and resize it when the daemon says."""

import os
import re
import signal
import sys
from pathlib import Path

import click

from swhen.jobs.errors import SwhenError
from swhen.jobs.resizing import SyncPoint
from swhen.jobs.wording import printable

_COUNT = click.IntRange(1, 1_000_000)
_SECONDS = click.FloatRange(0, 86_400, min_open=True)
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def _parse_sizes(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[int, ...]:
    if text is not None and not re.fullmatch(r"[1-9]\d{0,5}(,[1-9]\d{0,5}){0,999}", text):
        raise click.BadParameter(f"it must be up to 1,000 node counts, like 2,4,8, not {text!r}")
    return tuple(map(int, text.split(","))) if text else ()


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.argument("program", nargs=-1, required=True, type=click.UNPROCESSED, metavar="PROGRAM...")
@click.option(
    "--by",
    type=click.Choice(["relaunch", "spawn"]),
    default="relaunch",
    show_default=True,
    help="From a checkpoint, with any MPI; or in memory, with one that has MPI_Comm_connect.",
)
@click.option("--min-nodes", type=_COUNT, metavar="N", help="Never shrink below this.")
@click.option("--max-nodes", type=_COUNT, metavar="N", help="Never expand beyond this.")
@click.option("--sizes", metavar="N,N...", callback=_parse_sizes, help="Resize only to these.")
@click.option(
    "--ranks-per-node",
    type=_COUNT,
    metavar="N",
    envvar="SLURM_NTASKS_PER_NODE",
    help="[default: the job's tasks on each node]",
)
@click.option(
    "--launcher",
    metavar="COMMAND",
    help="In place of srun; with {nodes}, {ranks}, {ranks_per_node} and {hosts}.",
)
@click.option(
    "--checkpoints", type=_FOLDER, default=".", help="A folder that all nodes share.  [default: .]"
)
@click.option("--resume", type=_FOLDER, help="Start from a checkpoint that was left behind.")
@click.option(
    "--interval",
    type=_SECONDS,
    metavar="SECONDS",
    default=5,
    help="The least time between two questions to the daemon.  [default: 5]",
)
@click.option(
    "--timeout",
    type=_SECONDS,
    metavar="SECONDS",
    default=300,
    help="How long new ranks may take to start, and old ones to end.  [default: 300]",
)
def command(
    program: tuple[str, ...],
    by: str,
    min_nodes: int | None,
    max_nodes: int | None,
    sizes: tuple[int, ...],
    ranks_per_node: int | None,
    launcher: str | None,
    checkpoints: Path,
    resume: Path | None,
    interval: float,
    timeout: float,
) -> None:
    """Run a malleable MPI program in a batch script, in place of srun.

    \b
      #SBATCH --nodes=2-64 --ntasks-per-node=32 --mem=0 --comment=swhen:malleable
      swhen run ./solver input.nml

    The program calls swhen's library at its synchronisation point. Its status is returned.
    """
    from swhen.client.connection import Client
    from swhen.launcher.migration import Relaunch, Spawn
    from swhen.launcher.mpi_launch import SRUN, MpiProgram
    from swhen.launcher.resize_client import ResizeClient
    from swhen.launcher.supervisor import Supervisor
    from swhen.slurm.allocation import OwnAllocation

    if min_nodes and max_nodes and min_nodes > max_nodes:
        raise click.UsageError(f"--min-nodes must be at most {max_nodes}, not {min_nodes}")
    if not (job_id := os.environ.get("SLURM_JOB_ID", "")).isdecimal():
        raise SwhenError("`swhen run` belongs in a job's script: SLURM_JOB_ID is not set")
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))

    ranks_per_node = ranks_per_node or _tasks_per_node()
    allocation = OwnAllocation(int(job_id), ranks_per_node)
    launch = MpiProgram(program, launcher or SRUN, ranks_per_node)
    method = Spawn(launch, timeout) if by == "spawn" else Relaunch(launch, timeout, checkpoints)
    if resume:
        method.resume(allocation.hosts(), resume)
    else:
        method.start(allocation.hosts())
    job = SyncPoint(allocation.job_id, 0, 0, 0, 0, None, min_nodes, max_nodes, sizes)
    with Client() as client:
        sys.exit(
            Supervisor(job, method, ResizeClient(client, allocation, _say), _say).run(interval)
        )


def _tasks_per_node() -> int:
    if "SLURM_NTASKS" not in os.environ:
        return 1
    spread = os.environ.get("SLURM_TASKS_PER_NODE", "1")
    if not (even := re.fullmatch(r"(\d+)(\(x\d+\))?", spread)):
        raise SwhenError(f"each node must have as many tasks, not {spread}: use --ntasks-per-node")
    return int(even[1])


def _say(sentence: str) -> None:
    click.echo(printable(f"swhen: {sentence}"), err=True)
