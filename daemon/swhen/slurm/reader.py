"""The one interface through which the daemon reads a cluster."""

from typing import Protocol

from swhen.jobs.job import Job
from swhen.jobs.site import Site


class ClusterReader(Protocol):
    """Each call asks slurmctld afresh, and raises SlurmError if that fails."""

    name: str

    def jobs(self) -> list[Job]:
        """All that slurmctld holds, the lately finished too; one for each task of an array."""

    def site(self) -> Site: ...
