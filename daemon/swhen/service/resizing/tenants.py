"""The jobs that ask to be resized, as Slurm last showed each."""

import threading
import time
from collections.abc import Container
from dataclasses import dataclass

from swhen.service.config import SlurmConfig
from swhen.service.resizing.sizes import Sizes
from swhen.slurm.resizing import Holding, find_holding


@dataclass
class Tenant:
    job: Holding
    seen: float
    failures: int = 0
    """How many resizes in a row it has not carried out."""
    rests_until: float = 0


class Tenants:
    def __init__(self, config: SlurmConfig, sizes: Sizes) -> None:
        self._config, self._sizes = config, sizes
        self._tenants: dict[int, Tenant] = {}
        self._lock = threading.Lock()
        """Held while Slurm is asked, so that an older answer never replaces a newer one."""

    def get(self, job_id: int) -> Tenant | None:
        return self._tenants.get(job_id)

    def recent(self, job_id: int) -> Tenant | None:
        """Its time limit may have been changed, which nobody reports."""
        tenant = self.get(job_id)
        is_recent = tenant and time.time() - tenant.seen < self._config.describe_seconds
        return tenant if is_recent else None

    def all(self) -> list[Tenant]:
        return list(self._tenants.values())

    def look(self, job_id: int) -> Tenant | None:
        """Ask Slurm, and note the job's size. None unless it is running."""
        with self._lock:
            job = find_holding(job_id, self._config.timeout_seconds)
            if job is None or not job.is_running:
                return None
            self._sizes.observe(job)
            tenant = self._tenants.setdefault(job_id, Tenant(job, 0))
            tenant.job, tenant.seen = job, time.time()
            return tenant

    def drop_all_but(self, running: Container[int], polled: int) -> list[int]:
        """One that was seen since the poll may have started after it. Returns those dropped."""
        with self._lock:
            over = [
                job_id
                for job_id, tenant in self._tenants.items()
                if job_id not in running and tenant.seen < polled
            ]
            for job_id in over:
                del self._tenants[job_id]
        return over

    def note_outcome(self, job_id: int, has_failed: bool, longest_rest: float) -> None:
        """A job that keeps failing to resize must not keep idle nodes from the others."""
        if tenant := self.get(job_id):
            tenant.failures = tenant.failures + 1 if has_failed else 0
            rest = self._config.poll_seconds * 2 ** min(tenant.failures, 16) if has_failed else 0
            tenant.rests_until = time.time() + min(rest, longest_rest)
