"""The MPI malleability study's submitter: a trial through sbatch, on whichever Slurm it reaches.

Traditional users' jobs sleep. The generative user's next job waits for the end of the last.
"""

import contextlib
import json
import logging
import math
import shlex
import sys
import time
from collections.abc import Callable, Sequence
from heapq import heappop, heappush
from pathlib import Path

from swhen.evaluation.resize_study.trial import Ran, Trial, TrialRecord
from swhen.jobs.errors import SwhenError
from swhen.jobs.job import State
from swhen.jobs.resizing import OPT_IN
from swhen.jobs.units import format_duration
from swhen.slurm.command import SlurmError, new_terminator, run, split_table

_TIMEOUT = 60
_FIELDS = "JobID", "State", "SubmitTime", "StartTime", "EndTime"
_OVER = {state.value for state in State if state.is_over} - {State.REQUEUED, State.RESIZING}

_log = logging.getLogger(__name__)


class Submitter:
    """Jobs are numbered as in the sample, and the generative user's come after.

    Those write to `folder`, which the nodes must share. `options` are added to each sbatch.
    """

    def __init__(
        self, trial: Trial, folder: Path, options: Sequence[str], poll_seconds: float
    ) -> None:
        self._trial, self._folder, self._options = trial, folder, options
        self._poll_seconds = poll_seconds
        self._began = math.ceil(time.time())
        self._due = [(job.submit, number) for number, job in enumerate(trial.rigid)]
        if trial.user_jobs:
            heappush(self._due, (trial.warm_up, len(trial.rigid)))
        self._open: dict[str, int] = {}
        self._ran: dict[int, Ran] = {}

    def run(self, progress: Callable[[int], object]) -> TrialRecord:
        """However it ends, none of its jobs is left behind."""
        try:
            while self._due or self._open:
                next_poll = self._now + self._poll_seconds
                while self._due and self._due[0][0] <= next_poll:
                    due, number = heappop(self._due)
                    time.sleep(max(0, due - self._now))
                    self._submit(number)
                time.sleep(max(0, next_poll - self._now))
                progress(self._collect() if self._open else 0)
        finally:
            if self._open:
                with contextlib.suppress(SlurmError):
                    run(["scancel", "--quiet", *self._open], _TIMEOUT)
        ran, count = [self._ran[number] for number in sorted(self._ran)], len(self._trial.rigid)
        return TrialRecord(ran[:count], ran[count:])

    @property
    def _now(self) -> float:
        return time.time() - self._began

    def _submit(self, number: int) -> None:
        command = ["sbatch", "--parsable", "--no-requeue", *self._options]
        job_id = run([*command, *self._request(number)], _TIMEOUT).strip().partition(";")[0]
        self._open[job_id] = number

    def _request(self, number: int) -> list[str]:
        trial = self._trial
        if number < len(trial.rigid):
            _, user, nodes, run_time, limit = trial.rigid[number]
            return [
                *(f"--job-name=swhen-replay-{user}", f"--nodes={nodes}", "--exclusive"),
                "--output=/dev/null",
                *(f"--time={format_duration(round(limit))}", f"--wrap=sleep {run_time:.3f}"),
            ]
        # It keeps its nodes by taking all their memory: --exclusive can stop a job from growing.
        sizes = trial.program.sizes
        script = [sys.executable, "-P", "-m", "swhen.sandbox.dummy_job", json.dumps(trial.program)]
        return [
            *("--job-name=swhen-replay", f"--nodes={sizes[0]}-{sizes[-1]}", "--mem=0"),
            *([f"--comment={OPT_IN}"] if trial.resizing else []),
            *(f"--output={self._folder}/%j.out", f"--error={self._folder}/%j.err"),
            *(f"--time={format_duration(trial.user_limit)}", f"--wrap=exec {shlex.join(script)}"),
        ]

    def _collect(self) -> int:
        """Take in the jobs that have ended, and return how many."""
        end = new_terminator()
        columns = ",".join(f"{field}:{end}" for field in _FIELDS)
        output = run(["squeue", "-ah", "--me", "--states=all", f"--Format={columns}"], _TIMEOUT)
        rows, before = (
            {row["jobid"]: row for row in split_table(output, end, _FIELDS)},
            len(self._open),
        )
        for job_id, number in list(self._open.items()):
            if not (row := rows.get(job_id)):
                raise SwhenError(f"Slurm no longer knows job {job_id} of the replay")
            if row["state"] in _OVER:
                self._ran[number] = self._ended(number, row)
                del self._open[job_id]
        return before - len(self._open)

    def _ended(self, number: int, row: dict[str, str]) -> Ran:
        trial, job_id, state = self._trial, row["jobid"], row["state"]
        is_rigid = number < len(trial.rigid)
        if state not in (State.COMPLETED, State.TIMEOUT):
            said = [] if is_rigid else self._lines(f"{job_id}.err")[-1:]
            raise SwhenError(": ".join([f"job {job_id} of the replay ended as {state}", *said]))
        submit, start, end = (int(row[name.lower()]) - self._began for name in _FIELDS[2:])
        if is_rigid:
            return Ran(submit, [(start, trial.rigid[number].nodes)], end)
        for complaint in self._lines(f"{job_id}.err"):
            _log.warning("job %s: %s", job_id, complaint)
        if number + 1 < len(trial.rigid) + trial.user_jobs:
            heappush(self._due, (self._now + trial.think, number + 1))
        if not (notes := [json.loads(line) for line in self._lines(f"{job_id}.out")]):
            raise SwhenError(
                f"job {job_id} wrote nothing to {self._folder}: the nodes must share it"
            )
        sizes: list[tuple[float, int]] = [(start, notes[0][1])]
        for since, nodes, _ in notes:
            if nodes != sizes[-1][1]:
                sizes.append((min(since - self._began, end), nodes))
        return Ran(submit, sizes, end, sum(cost for *_, cost in notes), state == State.TIMEOUT)

    def _lines(self, name: str) -> list[str]:
        path = self._folder / name
        return path.read_text(errors="replace").splitlines() if path.exists() else []
