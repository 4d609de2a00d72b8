"""Putting the job that a shrink makes room for at the head of the queue, for a while.

This sets the job's nice value, which dispatch does not use and which keeps any hold in place. Only
a job whose nice is zero is raised, and always to the same odd value. So whatever becomes of the
daemon, the next one can tell from Slurm alone what to undo.
"""

import logging
import threading
import time
from collections.abc import Iterable

from swhen.slurm.resizing import JobAllocation, find_allocation, set_nice

RAISED = -1_000_000_007

_log = logging.getLogger(__name__)


class PriorityBoost:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._until: dict[int, float] = {}
        self._lock = threading.Lock()

    def lift(self, job: JobAllocation, until: float) -> None:
        """Slurm would raise all of an array's waiting tasks at once, so those are left be."""
        if job.nice in (0, RAISED) and not job.is_array:
            with self._lock:
                self._until[job.job_id] = until
                set_nice(job.job_id, RAISED, self._timeout)
            _log.info("raised job %d", job.job_id)

    def adopt(self, jobs: Iterable[JobAllocation]) -> None:
        """Take over those that an earlier daemon left raised."""
        with self._lock:
            self._until = {job.job_id: 0 for job in jobs if job.nice == RAISED} | self._until

    def give_up(self, job_id: int | None) -> None:
        with self._lock:
            if job_id in self._until:
                self._until[job_id] = 0

    def lower(self, *, everything: bool = False) -> None:
        """Undo the raises whose time is up. Also of a job that has started: it may be requeued."""
        with self._lock:
            for job_id, until in list(self._until.items()):
                if everything or until <= time.time():
                    job = find_allocation(job_id, self._timeout)
                    if job and job.nice == RAISED and job.state != "COMPLETING":
                        set_nice(job_id, 0, self._timeout)
                    del self._until[job_id]
