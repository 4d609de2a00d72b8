"""The command that starts the program's ranks on some of the job's nodes."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from swhen.jobs.errors import SwhenError
from swhen.launcher.installed_mpi import Family, Mpiexec, identify, mpiexec_of
from swhen.launcher.job_nodes import JobNodes
from swhen.launcher.programs import start_rank, start_steps
from swhen.slurm.allocation import TIMEOUT, environment_outside_the_job
from swhen.slurm.scontrol import read_config

_SRUN = (
    "srun --overlap --kill-on-bad-exit --nodes={nodes} --ntasks={ranks}"
    " --ntasks-per-node={ranks_per_node} --nodelist={hosts}"
)
_SRUN_STARTS = {Family.MPICH: ("pmi2", "cray_shasta"), Family.OPEN_MPI: ("pmix",)}
_STALE_AFTER_A_RESIZE = (
    *("SLURM_NODELIST", "SLURM_NNODES", "SLURM_NTASKS", "SLURM_NPROCS", "SLURM_TASKS_PER_NODE"),
    *("SLURM_JOB_NODELIST", "SLURM_JOB_NUM_NODES", "SLURM_JOB_CPUS_PER_NODE"),
)
_OF_THE_MAIN_JOB = (
    *("SLURM_JOB_ID", "SLURM_JOBID", "SLURM_JOB_NAME", "SLURM_SUBMIT_DIR", "SLURM_RESTART_COUNT"),
    "SLURM_CPUS_PER_TASK",
)
"""What ranks on a companion see too, so that all name their files alike."""
_AGENT = str(Path(start_steps.__file__).with_name("start-steps"))


class Invocation(NamedTuple):
    command: list[str]
    environment: dict[str, str]


class Launcher(Protocol):
    ranks_per_node: int

    def invocation(self, program: Sequence[str], hosts: Sequence[str], folder: Path) -> Invocation:
        """`folder` is on this host, and lasts until the ranks have started."""


class CommandLauncher:
    """A command with placeholders, which reaches the main job's nodes alone."""

    def __init__(self, template: str, ranks_per_node: int = 1) -> None:
        self.ranks_per_node = ranks_per_node
        self._template = template

    def invocation(self, program: Sequence[str], hosts: Sequence[str], folder: Path) -> Invocation:
        values = {
            "nodes": len(hosts),
            "ranks": len(hosts) * self.ranks_per_node,
            "ranks_per_node": self.ranks_per_node,
            "hosts": ",".join(hosts),
        }
        try:
            launcher = [word.format_map(values) for word in shlex.split(self._template)]
        except (KeyError, ValueError, AttributeError, TypeError) as error:
            known = ", ".join(f"{{{name}}}" for name in values)
            raise SwhenError(f"the launcher must be a command with {known}: {error}") from None
        environment = {k: v for k, v in os.environ.items() if k not in _STALE_AFTER_A_RESIZE}
        # After `sbatch --export=NONE`, srun would keep SWHEN_RUN from the ranks.
        environment |= {"SLURM_OVERLAP": "1", "SLURM_EXPORT_ENV": "ALL"}
        return Invocation([*launcher, *program], environment)


class SlurmLauncher:
    """srun while the ranks are in one job and srun can start them, and otherwise their mpiexec.

    A script hides which MPI it runs. The mpiexec on the PATH is then tried, but only for growing.
    """

    def __init__(self, nodes: JobNodes, program: Sequence[str], chosen: Mpiexec | None) -> None:
        self.ranks_per_node = nodes.main.ranks_per_node
        self._nodes = nodes
        config = read_config(TIMEOUT)
        is_unbound = os.environ.get("SLURM_CPU_BIND", "").endswith(("none", "no"))
        self._binds = "affinity" in config.get("TaskPlugin", "") and not is_unbound
        own = chosen or mpiexec_of(program)
        self.mpiexec = own or identify("mpiexec")
        default = config.get("MpiDefault", "")
        suits = (
            not own
            or "SLURM_MPI_TYPE" in os.environ
            or default.startswith(_SRUN_STARTS[own.family])
        )
        self._prefers_srun = suits and not chosen

    def invocation(self, program: Sequence[str], hosts: Sequence[str], folder: Path) -> Invocation:
        held = self._nodes.jobs
        jobs = {host: held[host] for host in hosts}
        if self.mpiexec and not (self._prefers_srun and len(set(jobs.values())) == 1):
            return self._by_mpiexec(self.mpiexec, program, jobs, folder)
        # A total of GPUs is stale after a resize, and Slurm 24.11 refuses it with --overlap.
        template = _SRUN
        if "SLURM_GPUS" in os.environ and not self._nodes.share.gpus_per_task:
            template += f" --gpus-per-node={self._nodes.share.gpus}"
        srun = CommandLauncher(template, self.ranks_per_node).invocation(program, hosts, folder)
        srun.environment.pop("SLURM_GPUS", None)
        return srun

    def _by_mpiexec(
        self, mpiexec: Mpiexec, program: Sequence[str], jobs: dict[str, int], folder: Path
    ) -> Invocation:
        """mpiexec runs outside any job, and each of its daemons in a step with that job's share."""
        share, ranks = self._nodes.share, str(len(jobs) * self.ranks_per_node)
        # Open MPI puts its own folder first on the PATH, and that may hold another Slurm's srun.
        srun = [shutil.which("srun") or "srun", "--overlap", "--whole", "--mpi=none"]
        srun += ["--cpu-bind=none", "--input=none"]
        srun += ["--kill-on-bad-exit", "--quiet", f"--job-name={Path(program[0]).name}"]
        srun += [f"--gpus-per-node={share.gpus}"] if share.gpus else []
        (folder / "steps").write_text(json.dumps({"srun": srun, "jobs": jobs}))
        variables = {name: os.environ[name] for name in _OF_THE_MAIN_JOB if name in os.environ}
        rank = {
            "shares": self.ranks_per_node if self._binds else 1,
            "gpus": share.gpus_per_task,
            "variables": variables | {"SLURM_NTASKS": ranks, "SLURM_NPROCS": ranks},
            "command": list(map(str, program)),
        }
        environment = environment_outside_the_job() | {
            "SWHEN_PYTHON": sys.executable,
            "SWHEN_STEPS": str(folder / "steps"),
            "SWHEN_RANK": json.dumps(rank),
        }
        for name in start_rank.GPU_VARIABLES:
            environment.pop(name, None)  # On another node, these numbers are a neighbour's GPUs.
        options = _hydra_options if mpiexec.family is Family.MPICH else _open_mpi_options
        command = [mpiexec.path, *options(mpiexec, list(jobs), self.ranks_per_node), "-n", ranks]
        return Invocation([*command, sys.executable, "-I", "-S", start_rank.__file__], environment)


def _hydra_options(_: Mpiexec, hosts: Sequence[str], slots: int) -> list[str]:
    """Ranks get their environment from their step, and none from mpiexec."""
    return [
        *("-rmk", "user", "-launcher", "slurm", "-launcher-exec", _AGENT, "-genvnone"),
        *("-bind-to", "none", "-hosts", ",".join(f"{host}:{slots}" for host in hosts)),
    ]


def _open_mpi_options(mpiexec: Mpiexec, hosts: Sequence[str], slots: int) -> list[str]:
    flag, remote = ("--prtemca", "ssh") if mpiexec.major >= 5 else ("--mca", "rsh")
    settings = {
        "plm": remote,
        f"plm_{remote}_agent": _AGENT,
        f"plm_{remote}_no_tree_spawn": "1",
        f"plm_{remote}_num_concurrent": str(len(hosts) + 1),  # No agent ends before the ranks do.
    }
    if mpiexec.major < 5:
        settings["if_base_do_not_resolve"] = "1"  # The names below are no hosts'.
    aliases = ",".join(f"{start_steps.ALIAS}{index}:{slots}" for index in range(len(hosts)))
    return [
        *(word for setting in settings.items() for word in (flag, *setting)),
        *("--leave-session-attached", "--bind-to", "none", "--map-by", "slot", "--host", aliases),
    ]
