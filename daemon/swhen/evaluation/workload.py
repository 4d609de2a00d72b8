"""An invented but plausible workload for any site.

Each user has a few habits, which are kinds of job that they submit again and again, in bursts and
mostly in office hours. Limits are round and generous. Some days are far busier than others, so the
history holds idle spells as well as long queues. Nothing here is fitted to a real log.
"""

import math
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from swhen.jobs.job import Allocation, Request
from swhen.jobs.site import Partition, Site
from swhen.jobs.submission import Submission
from swhen.jobs.totals import to_request
from swhen.jobs.units import DAY, HOUR, MINUTE

_USERS = 40
_HABITS_EACH = 4
_MEAN_BURST = 2.0
_LIMITS = [minutes * MINUTE for minutes in (2, 5, 10, 15, 30, 60, 120, 240, 480, 720, 1440, 2880)]
_LIMIT_WEIGHTS = (3, 5, 6, 5, 9, 9, 6, 4, 2, 1, 0.5, 0.2)


class Arrival(NamedTuple):
    submit: int
    request: Request
    allocation: Allocation
    need: int
    """How long it would run if nothing cut it short."""


class _Habit(NamedTuple):
    request: Request
    allocation: Allocation
    typical_need: float
    popularity: float


def arrivals(site: Site, begin: int, days: int, load: float, random: Random) -> list[Arrival]:
    """Submissions that ask, on average, for the share `load` of the site's scarcest resource."""
    habits = [
        _invent_habit(site, user, number, random)
        for user in range(1, _USERS + 1)
        for number in range(1, _HABITS_EACH + 1)
    ]
    popularity = [habit.popularity for habit in habits]
    bursts_an_hour = load * HOUR / (_mean_work(site, habits) * _MEAN_BURST)
    found: list[Arrival] = []
    for hour, pace in _paces(begin, days, random):
        moment = random.expovariate(bursts_an_hour * pace)
        while moment < 1:
            habit = random.choices(habits, popularity)[0]
            found += _burst(habit, hour + int(moment * HOUR), random)
            moment += random.expovariate(bursts_an_hour * pace)
    return sorted(found, key=lambda arrival: arrival.submit)


def _invent_habit(site: Site, user: int, number: int, random: Random) -> _Habit:
    weights = [3 if each.is_default else 1 for each in site.partitions]
    partition: Partition = random.choices(site.partitions, weights)[0]
    groups = site.nodes_of(partition.name)
    group = random.choices(groups, [each.count for each in groups])[0]
    wants_gpus = all(each.gpus for each in groups) and not partition.is_default
    most = group.count if wants_gpus else sum(each.count for each in groups)
    nodes = round(min(most, partition.max_nodes or most) ** random.random() ** 2)
    gpu_type = random.choice(sorted(group.gpus)) if wants_gpus else ""
    node_cpus = min(each.cpus for each in groups)
    is_exclusive = not wants_gpus and random.random() < 0.25
    shares = [1] if is_exclusive or wants_gpus else [1, max(1, node_cpus // 2), node_cpus]
    limit = min(random.choices(_LIMITS, _LIMIT_WEIGHTS)[0], partition.max_time or math.inf)
    submission = Submission(
        user=f"user{user:02}",
        time_limit=int(limit),
        nodes=nodes,
        tasks_per_node=random.choice(shares),
        gpus_per_node=random.randint(1, group.gpus[gpu_type]) if wants_gpus else None,
        gpu_type=gpu_type,
        account=f"project{user % 6 + 1}",
        qos="normal",
        name=f"task{number}",
    )
    request = to_request(submission, partition.name, site)
    allocation = Allocation(nodes * node_cpus if is_exclusive else request.cpus, nodes, gpu_type)
    popularity = random.uniform(0.5, 1.5) / math.sqrt(user)
    return _Habit(request, allocation, limit * random.uniform(0.1, 0.8), popularity)


def _mean_work(site: Site, habits: list[_Habit]) -> float:
    """For how long the average job would fill all of the site's CPUs, or all of its GPUs."""
    cpus = sum(each.count * each.cpus for each in site.nodes)
    gpus = sum(each.count * sum(each.gpus.values()) for each in site.nodes)
    cpu_time = sum(h.popularity * h.typical_need * (h.allocation.cpus or 0) for h in habits)
    gpu_time = sum(h.popularity * h.typical_need * (h.request.gpus or 0) for h in habits)
    return max(cpu_time / cpus, gpu_time / (gpus or 1)) / sum(h.popularity for h in habits)


def _paces(begin: int, days: int, random: Random) -> Iterator[tuple[int, float]]:
    """Each hour, and how busy it is. The mean is about 1."""
    for day in range(begin, begin + days * DAY, DAY):
        mood = random.uniform(0.4, 1.6)
        for hour in range(day, day + DAY, HOUR):
            is_weekend = (hour // DAY + 3) % 7 >= 5
            is_daytime = 8 <= hour % DAY // HOUR < 19
            yield hour, mood * (0.5 if is_weekend else 1.2) * (1.7 if is_daytime else 0.4)


def _burst(habit: _Habit, submit: int, random: Random) -> Iterator[Arrival]:
    while True:
        crashes = random.random() < 0.08
        need = (
            random.uniform(1, 60)
            if crashes
            else habit.typical_need * random.lognormvariate(0, 0.35)
        )
        yield Arrival(submit, habit.request, habit.allocation, math.ceil(need))
        if random.random() < 1 / _MEAN_BURST:
            return
        submit += random.randint(1, 3 * MINUTE)
