"""The one interface through which the daemon reads a cluster."""

from typing import Protocol

from swhen.jobs.job import Job
from swhen.jobs.site import Site


class ClusterReader(Protocol):
    """Reads jobs and the site. Each call asks slurmctld afresh, and may raise SlurmError."""

    name: str

    def jobs(self) -> list[Job]:
        """All that slurmctld holds, the lately finished too; one for each task of an array."""

    def site(self) -> Site: ...
