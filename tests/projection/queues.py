"""Invented clusters and queues, rolled forward with no Slurm."""

import numpy as np

from swhen.jobs.associations import AccountingLimits, Association, Qos
from swhen.jobs.job import Allocation, Job, PendingInfo, State
from swhen.jobs.job_index import JobIndex
from swhen.jobs.priority import Priority
from swhen.jobs.queue_details import QueueDetails
from swhen.jobs.site import Node, NodeGroup, Partition, Site
from swhen.jobs.submission import Submission
from swhen.jobs.totals import to_request
from swhen.projection.new_jobs import new_job
from swhen.projection.projection import Projection
from swhen.projection.queue_model import QueueModel
from swhen.projection.resolver import Resolver
from swhen.runtime.draws import RunTimeDraws

NOW = 1_800_000_000


def site_of(nodes, cpus=4, **fields):
    named = tuple(Node(f"n{n}", ("main",), cpus, 1000 * cpus) for n in range(1, nodes + 1))
    group, main = (
        NodeGroup(nodes, ("main",), cpus, 1000 * cpus),
        Partition("main", True, memory_per_cpu_mb=1000),
    )
    return Site("invented", (main,), (group,), named_nodes=named, **fields)


def pending(job_id, minutes, site, user="ada", waiting=None, **options):
    asked = Submission(user, "main", 60 * minutes, **options)
    submit = NOW - 10**6 + job_id
    request = to_request(asked, "main", site)
    return Job(
        job_id,
        submit,
        request,
        eligible=submit,
        waiting=waiting or PendingInfo("Priority"),
        submission=asked,
    )


def running(job_id, minutes, site, nodes, cpus, **options):
    """It has just started."""
    job = pending(job_id, minutes, site, tasks=cpus, **options)
    given = Allocation(cpus, nodes.count(",") + 1, "", nodes)
    return job._replace(state=State.RUNNING, start=NOW - 1, allocation=given, waiting=PendingInfo())


def new(minutes, site, user="ada", **options):
    asked = Submission(user, "main", 60 * minutes, **options)
    return new_job(asked, to_request(asked, "main", site), NOW)


def capped(setting, tres, most):
    return AccountingLimits(
        {"ada": "lab"},
        {("ada", "lab", ""): Association("normal", parent="lab")},
        enforces_limits=True,
        qos_rules={"normal": Qos({(setting, tres): most})},
    )


class ToTheLimit(RunTimeDraws):
    """Every job runs for just its limit."""

    def candidates(self, requests, seeds):
        return np.array([[request.time_limit] * 32 for request in requests], float)


def project(site, jobs, priorities=None, limits=None, recent=(), previous=None, now=NOW, **details):
    ranked = {(job.job_id, "main"): Priority((priorities or {}).get(job.job_id, 1)) for job in jobs}
    resolver = Resolver(site, limits or AccountingLimits())
    model = QueueModel(jobs, resolver, QueueDetails(ranked, **details), now)
    return Projection(JobIndex(jobs), model, ToTheLimit(), recent, previous)


def minutes_until(projection, job):
    is_known = job in projection.job_index.jobs
    prospect = projection.of_job(job) if is_known else projection.of_new_job([job])
    return round(np.median(prospect.starts) / 60)
