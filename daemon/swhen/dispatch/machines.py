"""A partition as the scheduler sees it: one machine, of which a job takes a share."""

from typing import NamedTuple

from swhen.jobs.job import Request
from swhen.jobs.site import Site


class Machine(NamedTuple):
    name: str
    cpus: int
    nodes: int = 0
    """0 where they are not counted, like `gpus`."""
    gpus: int = 0
    speed: float = 1.0
    """Divides run times that do not come from the forest, which learns speeds for itself."""

    def share(self, request: Request) -> float:
        """The most that a request takes of its CPUs or GPUs; of its nodes, if it names no CPUs."""
        if request.nodes and self.nodes and not request.cpus:
            share = request.nodes / self.nodes
        else:
            share = (request.cpus or 1) / self.cpus
        return max(share, request.gpus / self.gpus) if request.gpus and self.gpus else share


def machines_of(site: Site) -> list[Machine]:
    """One for each partition that has nodes. Nodes that are down count, as they may come back."""
    return [
        Machine(
            partition.name,
            cpus=sum(group.count * group.cpus for group in groups),
            nodes=sum(group.count for group in groups),
            gpus=sum(group.count * sum(group.gpus.values()) for group in groups),
        )
        for partition in site.partitions
        if (groups := [each for each in site.nodes_of(partition.name) if each.count * each.cpus])
    ]
