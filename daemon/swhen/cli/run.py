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
    help="From a checkpoint; or in memory where the MPI can, which takes room for two copies.",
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
    "--mpiexec",
    metavar="PATH",
    help="That of the program's MPICH or Open MPI.  [default: the one beside its MPI library]",
)
@click.option(
    "--launcher",
    metavar="COMMAND",
    help="In place of srun and mpiexec; with {nodes}, {ranks}, {ranks_per_node} and {hosts}."
    " The job then takes no companions.",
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
    mpiexec: str | None,
    launcher: str | None,
    checkpoints: Path,
    resume: Path | None,
    interval: float,
    timeout: float,
) -> None:
    """Run a malleable MPI program in a batch script, in place of srun.

    \b
      #SBATCH --nodes=2-64 --ntasks-per-node=32 --comment=swhen:malleable
      swhen run ./solver input.nml

    The program calls swhen's library at its synchronisation point. Its status is returned.
    """
    from swhen.client.connection import Client
    from swhen.launcher.installed_mpi import Family, identify
    from swhen.launcher.job_nodes import JobNodes
    from swhen.launcher.launchers import CommandLauncher, Launcher, SlurmLauncher
    from swhen.launcher.migration import NOT_IN_MEMORY, Relaunch, Spawn
    from swhen.launcher.mpi_launch import MpiProgram
    from swhen.launcher.resize_client import ResizeClient
    from swhen.launcher.supervisor import Supervisor
    from swhen.slurm.allocation import OwnAllocation

    if min_nodes and max_nodes and min_nodes > max_nodes:
        raise click.UsageError(f"--min-nodes must be at most {max_nodes}, not {min_nodes}")
    if mpiexec and launcher:
        raise click.UsageError("give --mpiexec or --launcher, not both")
    chosen = identify(mpiexec) if mpiexec else None
    if mpiexec and not chosen:
        raise click.UsageError(f"--mpiexec must be that of MPICH or Open MPI, not {mpiexec!r}")
    if not (job_id := os.environ.get("SLURM_JOB_ID", "")).isdecimal():
        raise SwhenError("`swhen run` belongs in a job's script: SLURM_JOB_ID is not set")
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))

    ranks_per_node = ranks_per_node or _tasks_per_node()
    nodes = JobNodes(OwnAllocation(int(job_id), ranks_per_node))
    starter: Launcher
    if launcher:
        starter = CommandLauncher(launcher, ranks_per_node)
        cannot_span = "--launcher cannot reach a companion's nodes"
    else:
        starter = SlurmLauncher(nodes, program, chosen)
        found = starter.mpiexec
        cannot_span = "" if found else "no mpiexec of MPICH or Open MPI was found (see --mpiexec)"
        if by == "spawn" and found and found.family is Family.OPEN_MPI:
            _say(NOT_IN_MEMORY.format(f"two launches of {found} cannot connect"))
            by = "relaunch"
    launch = MpiProgram(program, starter)
    method = (
        Spawn(launch, timeout, checkpoints, _say)
        if by == "spawn"
        else Relaunch(launch, timeout, checkpoints)
    )
    if resume:
        method.resume(nodes.hosts, resume)
    else:
        method.start(nodes.hosts)
    job = SyncPoint(int(job_id), 0, 0, 0, 0, None, min_nodes, max_nodes, sizes)
    with Client() as client, nodes:
        resizes = ResizeClient(client, nodes, _say, cannot_span)
        if status := Supervisor(job, method, resizes, _say).run(interval):
            for loss in nodes.losses():
                _say(loss)
    sys.exit(status)


def _tasks_per_node() -> int:
    if "SLURM_NTASKS" not in os.environ:
        return 1
    spread = os.environ.get("SLURM_TASKS_PER_NODE", "1")
    if not (even := re.fullmatch(r"(\d+)(\(x\d+\))?", spread)):
        raise SwhenError(f"each node must have as many tasks, not {spread}: use --ntasks-per-node")
    return int(even[1])


def _say(sentence: str) -> None:
    click.echo(printable(f"swhen: {sentence}"), err=True)
