"""The jobs that ask to be resized, as Slurm last showed each."""

import threading
import time
from collections.abc import Container
from dataclasses import dataclass

from swhen.jobs.resizing import main_job, registered_range
from swhen.service.config import SlurmConfig
from swhen.service.resizing.size_history import SizeRecorder
from swhen.slurm.resizing import JobAllocation, find_allocation, read_allocations


@dataclass
class MalleableJob:
    job: JobAllocation
    seen: float
    companions: tuple[JobAllocation, ...] = ()
    """Those that run, oldest first."""
    failures: int = 0
    """How many resizes in a row it has not carried out."""
    rests_until: float = 0

    @property
    def nodes(self) -> int:
        return self.job.nodes + sum(companion.nodes for companion in self.companions)

    @property
    def hosts(self) -> list[str]:
        """A shrink gives back the last ones."""
        return [host for part in (self.job, *self.companions) for host in part.hosts]

    @property
    def companion_ids(self) -> set[int]:
        return {companion.job_id for companion in self.companions}


class MalleableJobs:
    def __init__(self, config: SlurmConfig, sizes: SizeRecorder) -> None:
        self._config, self._sizes = config, sizes
        self._malleables: dict[int, MalleableJob] = {}
        self._lock = threading.Lock()
        """Held while Slurm is asked, so that an older answer never replaces a newer one."""

    def get(self, job_id: int) -> MalleableJob | None:
        return self._malleables.get(job_id)

    def recent(self, job_id: int) -> MalleableJob | None:
        """Its time limit may have been changed, which nobody reports."""
        malleable = self.get(job_id)
        is_recent = malleable and time.time() - malleable.seen < self._config.describe_seconds
        return malleable if is_recent else None

    def all(self) -> list[MalleableJob]:
        return list(self._malleables.values())

    def refresh(self, job_id: int) -> MalleableJob | None:
        """Ask Slurm, and note the job's size. None unless it is running."""
        with self._lock:
            job = find_allocation(job_id, self._config.timeout_seconds)
            if job is None or not job.is_running:
                return None
            companions = self._companions_of(job)
            malleable = self._malleables.setdefault(job_id, MalleableJob(job, 0))
            malleable.job, malleable.companions, malleable.seen = job, companions, time.time()
            self._sizes.observe(job, companions)
            return malleable

    def drop_all_but(self, running: Container[int], polled: int) -> list[int]:
        """One that was seen since the poll may have started after it. Returns those dropped."""
        with self._lock:
            over = [
                job_id
                for job_id, malleable in self._malleables.items()
                if job_id not in running and malleable.seen < polled
            ]
            for job_id in over:
                del self._malleables[job_id]
        return over

    def note_outcome(self, job_id: int, has_failed: bool, longest_rest: float) -> None:
        """A job that keeps failing to resize must not keep idle nodes from the others."""
        if malleable := self.get(job_id):
            malleable.failures = malleable.failures + 1 if has_failed else 0
            rest = self._config.poll_seconds * 2 ** min(malleable.failures, 16) if has_failed else 0
            malleable.rests_until = time.time() + min(rest, longest_rest)

    def _companions_of(self, job: JobAllocation) -> tuple[JobAllocation, ...]:
        """By their mark, since the owner can change their names."""
        if not registered_range(job.admin_comment):
            return ()
        filters = f"--user={job.request.user}", "--states=RUNNING,CONFIGURING,SUSPENDED"
        running = read_allocations(self._config.timeout_seconds, *filters)
        own = (each for each in running if main_job(each.admin_comment) == job.job_id)
        return tuple(sorted(own, key=lambda each: (each.submit, each.job_id)))
