"""Where a live replay runs: in a sandbox of its own, or on a cluster that the user has named."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from swhen.evaluation.resize_study.trial import Trial, TrialRecord
from swhen.jobs.errors import SwhenError
from swhen.sandbox.sandbox import open_sandbox
from swhen.sandbox.submitter import Submitter
from swhen.slurm.scontrol import read_config

Progress = Callable[[int], object]

_MOST_SANDBOX_NODES = 512
_POLL_SECONDS, _CLUSTER_POLL_SECONDS = 0.25, 5


def in_sandbox(trial: Trial, progress: Progress) -> TrialRecord:
    """A new one each time, whose daemon has the trial's policy and no history."""
    if trial.nodes > _MOST_SANDBOX_NODES:
        raise SwhenError(f"a sandbox has at most {_MOST_SANDBOX_NODES} nodes, not {trial.nodes}")
    settings = {}
    if trial.resizing:
        settings["resize"] = asdict(trial.resizing) | {"mode": "active"}
        settings["resize"]["max_cost_seconds"] = settings["resize"].pop("max_cost")
    with (
        open_sandbox(trial.nodes, settings=settings, synthetic=False) as sandbox,
        _environment(sandbox.environment),
    ):
        options = [f"--mincpus={sandbox.cluster.site.nodes[0].cpus}"]
        return Submitter(trial, sandbox.cluster.folder, options, _POLL_SECONDS).run(progress)


def check_cluster(name: str, sbatch: Mapping[str, str]) -> None:
    """Fail unless this is the cluster that the jobs would go to."""
    detours = [f"--sbatch {option}" for option in sbatch if option.startswith("clu")]
    detours += [each for each in ("SBATCH_CLUSTERS", "SLURM_CLUSTERS") if os.environ.get(each)]
    if detours:
        raise SwhenError(f"{detours[0]} could send the replay to a cluster other than {name}")
    if (found := read_config(timeout=60).get("ClusterName")) != name:
        raise SwhenError(f"Slurm's commands here reach the cluster {found}, not {name}")


def on_cluster(trial: Trial, progress: Progress, sbatch: Mapping[str, str]) -> TrialRecord:
    """Under whatever policy its daemon has. The nodes must share the current folder."""
    options = [f"--{name}={value}" for name, value in sbatch.items()]
    with tempfile.TemporaryDirectory(prefix="swhen-replay-", dir=Path.cwd()) as folder:
        return Submitter(trial, Path(folder), options, _CLUSTER_POLL_SECONDS).run(progress)


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    def become(wanted: Mapping[str, str]) -> None:
        os.environ.clear()
        os.environ.update(wanted)

    before = dict(os.environ)
    become(variables)
    try:
        yield
    finally:
        become(before)
