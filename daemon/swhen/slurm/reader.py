"""The one interface through which the daemon reads a cluster."""

from abc import ABC, abstractmethod

from swhen.jobs.job import Job
from swhen.jobs.site import Site
from swhen.slurm.job_details import read_job_details
from swhen.slurm.queue_record import QueueRecord, jobs_of
from swhen.slurm.record_joiner import RecordJoiner
from swhen.slurm.site_description import read_site
from swhen.slurm.tolerance import read_each


class ClusterReader(ABC):
    """Reads jobs and the site. Each call asks slurmctld afresh, and may raise SlurmError."""

    name: str
    fell_back = False
    """Whether squeue had to stand in, the last time that the jobs were read."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout

    def jobs(self, site: Site | None = None) -> list[Job]:
        """All that slurmctld holds, the lately finished too; one for each followed task.

        With the site, their submissions leave out what came from a partition's defaults.
        """
        joiner = RecordJoiner(read_job_details(self._timeout), site or Site())

        def read(record: QueueRecord) -> list[Job]:
            return [job for each in joiner.complete(record) for job in jobs_of(each)]

        groups = read_each("job", self._records(), read, lambda record: record.job_id)
        return [job for group in groups for job in group]

    def site(self) -> Site:
        return read_site(self._timeout)

    @abstractmethod
    def _records(self) -> list[QueueRecord]: ...
