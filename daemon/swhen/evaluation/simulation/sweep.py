"""Running many scenarios: on this machine's cores, or as a Slurm job array."""

import io
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import redirect_stderr
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

from swhen.evaluation.simulation.scenario import Scenario
from swhen.jobs.errors import SwhenError

Progress = Callable[[int], object]
"""Is told how many more jobs have been replayed, over all scenarios."""

_Outcome = TypeVar("_Outcome")
_SBATCH_DEFAULTS = {"job_name": "swhen-replay", "time": "2:00:00"}


def run_locally(
    replay: Callable[..., _Outcome],
    jobs: int,
    scenarios: Sequence[Scenario],
    workers: int,
    progress: Progress,
) -> list[_Outcome]:
    """`replay` plays so many jobs under a scenario, and may also be given a `Progress`."""
    if (workers := min(workers, len(scenarios))) == 1:
        return [replay(scenario, progress) for scenario in scenarios]
    # Not forked: the progress bar has a thread.
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
        outcomes = []
        try:
            for outcome in pool.map(replay, scenarios):
                outcomes.append(outcome)
                progress(jobs)
        except BrokenExecutor:
            raise SwhenError("a worker was killed, perhaps for memory: try fewer") from None
    return outcomes


def run_on_slurm(
    replay: Callable[..., _Outcome],
    jobs: int,
    scenarios: Sequence[Scenario],
    sbatch: Mapping[str, str],
    progress: Progress,
) -> list[_Outcome]:
    """One task for each scenario, with these options for sbatch.

    Tasks and results pass through a folder under the current one, which the nodes must share. It is
    kept if a task fails, for its log.
    """
    import submitit
    from submitit.core.utils import FailedJobError, UncompletedJobError

    if not shutil.which("sbatch") or not shutil.which("srun"):
        raise SwhenError("a sweep on Slurm needs sbatch and srun, which are not on the PATH")
    folder = Path(tempfile.mkdtemp(prefix="swhen-replay-", dir=Path.cwd()))
    executor = submitit.SlurmExecutor(folder)
    # Only under submitit's spelling does an option replace submitit's own value for it.
    options = {name.replace("-", "_"): value for name, value in sbatch.items()}
    executor.update_parameters(additional_parameters=_SBATCH_DEFAULTS | options)
    try:
        with redirect_stderr(io.StringIO()):  # submitit prints sbatch's errors, and raises too.
            tasks = executor.map_array(replay, scenarios)
    except FailedJobError as error:
        shutil.rmtree(folder)
        raise SwhenError(f"sbatch refused the sweep: {str(error).splitlines()[0]}") from None

    outcomes: list[_Outcome] = []
    try:
        for task in tasks:
            outcomes.append(task.result())
            progress(jobs)
    except UncompletedJobError:
        raise SwhenError(
            f"task {task.job_id} of the sweep failed: see its log in {folder}"
        ) from None
    finally:
        for unfinished in tasks[len(outcomes) :]:
            unfinished.cancel(check=False)
    shutil.rmtree(folder, ignore_errors=True)
    return outcomes
