"""Asking about a grid of jobs, for each partition and type of GPU."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

from swhen.jobs.forecast import Forecast, Status
from swhen.jobs.site import Partition, Site
from swhen.jobs.submission import Submission
from swhen.jobs.units import DAY, HOUR
from swhen.jobs.wait_map import MapCell, MapRow

_LIMITS = HOUR, 8 * HOUR, DAY
_SIZES = 1, 4, 16, 64


def wait_rows(site: Site, user: str, ask: Callable[[Submission], Forecast]) -> Iterator[MapRow]:
    """A size that the user cannot run with any limit is left out."""
    for partition in site.partitions:
        limits = sorted({min(limit, partition.max_time or limit) for limit in _LIMITS})
        for row in _sizes(site, partition):
            job = Submission(user=user, partition=partition.name)
            if row.gpus:
                job = job._replace(gpus=row.gpus, gpu_type=row.gpu_type)
            elif row.nodes:
                job = job._replace(nodes=row.nodes, max_nodes=row.nodes, is_exclusive=True)
            forecasts = {limit: ask(job._replace(time_limit=limit)) for limit in limits}
            if any(each.status is not Status.CANNOT_RUN for each in forecasts.values()):
                yield replace(row, cells=tuple(_cell(*each) for each in forecasts.items()))


def _sizes(site: Site, partition: Partition) -> Iterator[MapRow]:
    groups, name, gpus = site.nodes_of(partition.name), partition.name, Counter[str]()
    for group in groups:
        gpus.update({kind: count * group.count for kind, count in group.gpus.items()})
    if nodes := sum(group.count for group in groups if not group.gpus):
        yield MapRow(name)
        yield from (MapRow(name, nodes=size) for size in _SIZES if size <= nodes)
    for kind, count in sorted(gpus.items()):
        yield from (MapRow(name, kind, gpus=size) for size in _SIZES if size <= count)


def _cell(limit: int, forecast: Forecast) -> MapCell:
    wait = forecast.wait.wait_at(0.5) if forecast.wait else None
    return MapCell(limit, wait, forecast.reason if wait is None else "")
