"""Setting pending jobs' site factors, and resetting those that are no longer wanted.

Before a job's site factor is changed its id is stored, so that the change can be undone whatever
becomes of the daemon. A site factor that someone else has set is left alone.
"""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from swhen.history.store import open_store
from swhen.jobs.job import Job, State
from swhen.slurm.command import SlurmError
from swhen.slurm.control import Control

STEERED = "steered_jobs"
"""The store's fact that lists the ids of the jobs whose site factors are ours."""

_MAX_TRIES = 3
_log = logging.getLogger(__name__)


class SiteFactors:
    def __init__(self, db: Path, control: Control) -> None:
        self._db, self._control = db, control
        self._wanted: Mapping[int, int] = {}
        self._unwanted: set[int] = set()
        """Pending jobs that may still have a factor of ours, and should have none."""
        self._cleared: set[int] = set()
        self._tries: Counter[tuple[int, int]] = Counter()
        self._tried_since_poll: set[int] = set()
        self._refusals: dict[int, str] = {}
        self._seen: dict[int, int] = {}
        self.reset = 0
        with open_store(db) as store:
            self._ours = set(store.meta(STEERED) or ())

    def aim(self, jobs: Iterable[Job], wanted: Mapping[int, int]) -> None:
        """A job that runs stays ours, as it may be requeued. Tasks inherit their array's factor."""
        live = {
            (job.job_id, job.key.base_id, job.state is State.PENDING)
            for job in (jobs if self._ours else ())
            if not job.state.is_over and (job.job_id in self._ours or job.array_id in self._ours)
        }
        steered = {base for job_id, base, _ in live if job_id in wanted}
        self._cleared &= {job_id for job_id, base, _ in live if base not in steered}
        left = [each for each in live if each[0] not in self._cleared]
        self._wanted, self._tried_since_poll = wanted, set()
        self._unwanted = {job_id for job_id, base, waits in left if waits and base not in steered}
        goals = (*wanted.items(), *((job_id, 0) for job_id in self._unwanted))
        self._tries = Counter({goal: self._tries[goal] for goal in goals})
        self._refusals = {key: why for key, why in self._refusals.items() if key in self._unwanted}
        self._store(self._ours & {each for job_id, base, _ in left for each in (job_id, base)})

    @property
    def has_work(self) -> bool:
        return bool(self._due())

    def is_applied(self, job_id: int, site_factor: int) -> bool:
        return self._seen.get(job_id) == site_factor

    def refusals(self) -> dict[int, str]:
        """What Slurm says of each job whose factor it has again and again refused to reset."""
        return {
            job_id: self._refusals.get(job_id, "the change had no effect")
            for job_id in self._unwanted
            if self._tries[job_id, 0] >= _MAX_TRIES
        }

    def retry(self) -> None:
        """Those that were refused get one more try."""
        self._tries = Counter({goal: min(n, _MAX_TRIES - 1) for goal, n in self._tries.items()})

    def step(self, most: int) -> int:
        """Read, change up to `most` jobs, and read back. Returns how many changes were tried."""
        if not self._due():
            return 0
        self._read()
        due = self._due()[:most]
        self._store(self._ours | {job_id for job_id, _ in due})
        for job_id, factor in due:
            self._tries[job_id, factor] += 1
            self._tried_since_poll.add(job_id)
            try:
                self._control.set_site_factor(job_id, factor)
            except SlurmError as error:  # Most often, the job has ended meanwhile.
                _log.info("could not change job %d: %s", job_id, error)
                self._refusals[job_id] = str(error)
            else:
                self.reset += job_id in self._unwanted
                if job_id not in self._seen:  # sprio does not show a held job.
                    self._clear({job_id})
        if due:
            self._read()
        return len(due)

    def _due(self) -> list[tuple[int, int]]:
        """The highest factors first, whether they are to be given or taken."""
        due = [(job_id, 0) for job_id in self._unwanted]
        for job_id, factor in self._wanted.items():
            seen = self._seen.get(job_id, 0)
            if seen != factor and (seen == 0 or job_id in self._ours):
                due.append((job_id, factor))
        return sorted(
            (
                goal
                for goal in due
                if self._tries[goal] < _MAX_TRIES and goal[0] not in self._tried_since_poll
            ),
            key=lambda goal: -(goal[1] or self._seen.get(goal[0], 0)),
        )

    def _read(self) -> None:
        self._seen = self._control.site_factors()
        self._clear({job_id for job_id in self._unwanted if self._seen.get(job_id) == 0})

    def _clear(self, job_ids: set[int]) -> None:
        self._cleared |= job_ids & self._unwanted
        self._unwanted -= job_ids

    def _store(self, ours: set[int]) -> None:
        if ours != self._ours:
            with open_store(self._db) as store:
                store.set_meta(STEERED, sorted(ours))
            self._ours = ours
