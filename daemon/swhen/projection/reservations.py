"""Reservations and outages, as the times at which nodes are closed."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from swhen.jobs.hosts import expand_hosts
from swhen.jobs.site import Reservation, Site
from swhen.jobs.units import DAY, HOUR
from swhen.sched.nodes import NodeTable

OUTAGE = -1
PERIODS = {"HOURLY": HOUR, "DAILY": DAY, "WEEKDAY": DAY, "WEEKEND": DAY, "WEEKLY": 7 * DAY}
_REPEATS = 30


class Closure(NamedTuple):
    """Times are from the poll."""

    owner: int
    begins: int
    until: int
    nodes: list[int]
    reservation: Reservation | None


def owner_of(site: Site, name: str) -> int:
    """The number by which the model knows a reservation; zero for none."""
    names = [each.name for each in site.reservations]
    return OUTAGE - 1 - names.index(name) if name in names else 0


def closures(table: NodeTable, moment: int) -> Iterator[Closure]:
    for at, node in enumerate(table.nodes):
        if node.resumes_at and not node.is_in_service:
            yield Closure(OUTAGE, -1, max(1, node.resumes_at - moment), [at], None)
    for each in table.site.reservations:
        if each.has_whole_nodes and (nodes := table.indexes(expand_hosts(each.node_list))):
            for begins, until in windows(each, moment):
                yield Closure(owner_of(table.site, each.name), begins, until, nodes, each)


def windows(reservation: Reservation, moment: int) -> list[tuple[int, int]]:
    """When it holds from now on. Slurm shows only the next turn of one that repeats."""
    flags, length = reservation.flags, reservation.end - reservation.start
    period = next((seconds for flag, seconds in PERIODS.items() if flag in flags), 0)
    starts = [reservation.start]
    for start in range(starts[0] + period, starts[0] + _REPEATS * period, period or 1):
        is_weekend = datetime.fromtimestamp(start).weekday() >= 5
        if ("WEEKDAY" if is_weekend else "WEEKEND") not in flags:
            starts.append(start)
    return [
        (start - moment, start - moment + length) for start in starts if start + length > moment
    ]
