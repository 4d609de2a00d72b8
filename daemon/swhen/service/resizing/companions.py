"""What a companion must be like to use a grant. Each function returns its objection, if any.

`now` is when the grant was given.
"""

import math

from swhen.jobs.hosts import expand_hosts, fold_hosts
from swhen.jobs.resizing import COMPANION_NAME, COMPANION_SPARE_SECONDS
from swhen.jobs.submission import Submission
from swhen.slurm.resizing import JobAllocation


def to_submission(
    asked: Submission, is_one_job: bool, main: JobAllocation, hosts: tuple[str, ...], now: float
) -> str:
    """As the plugin sees it: Slurm has applied no default yet."""
    if not (asked.name == COMPANION_NAME and asked.nodes and is_one_job):
        return f"a companion must be one job, with -J {COMPANION_NAME} and -N NODES"
    if asked.deferral or asked.reservation or asked.time_limit is None:
        return "a companion must have a time limit, no reservation, and be free to start at once"
    ours = main.request
    place = asked.partition, asked.account or ours.account, asked.qos or ours.qos
    named = expand_hosts(asked.nodelist)
    if len(named) < (asked.max_nodes or asked.nodes):
        return f"a companion must name its nodes with --nodelist, from {fold_hosts(hosts)}"
    return _to_terms(place, named, asked.time_limit or math.inf, main, hosts, now)


def to_allocation(
    companion: JobAllocation, main: JobAllocation, hosts: tuple[str, ...], now: float
) -> str:
    """As Slurm has started it: its owner may have edited it since the plugin saw it."""
    request = companion.request
    if companion.limit_left(now) < main.limit_left(now):
        return f"a companion must not reach its time limit before job {main.job_id} does"
    place = request.partition, request.account, request.qos
    return _to_terms(place, companion.hosts, request.time_limit or math.inf, main, hosts, now)


def _to_terms(
    place: tuple[str, str, str],
    named: tuple[str, ...],
    limit: float,
    main: JobAllocation,
    hosts: tuple[str, ...],
    now: float,
) -> str:
    if place != (main.request.partition, main.request.account, main.request.qos):
        return f"a companion must have the partition, account and QOS of job {main.job_id}"
    if others := set(named) - set(hosts):
        return f"job {main.job_id} was granted {fold_hosts(hosts)}, not {fold_hosts(others)}"
    if limit > main.limit_left(now) + COMPANION_SPARE_SECONDS:
        spare = f"{COMPANION_SPARE_SECONDS // 60} minutes"
        return (
            f"a companion's time limit may be at most {spare} over what job {main.job_id} has left"
        )
    return ""
