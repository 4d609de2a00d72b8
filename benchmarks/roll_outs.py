"""Time one poll's roll-outs on a large synthetic queue, and the questions that read them.

The peer is sorting the same queue as many times as there are roll-outs, in the same run.
"""

import argparse
import gc
import random
import resource
import time
from contextlib import contextmanager

import numpy as np

from swhen.jobs.associations import AccountingLimits, Association, JobLimits, Qos
from swhen.jobs.job import Allocation, Job, PendingInfo, State
from swhen.jobs.job_index import JobIndex
from swhen.jobs.priority import Priority
from swhen.jobs.queue_details import QueueDetails
from swhen.jobs.site import Node, NodeGroup, Partition, Site
from swhen.jobs.submission import Submission
from swhen.jobs.totals import to_request
from swhen.jobs.units import DAY, HOUR
from swhen.projection.new_jobs import new_job
from swhen.projection.projection import Projection
from swhen.projection.queue_model import QueueModel
from swhen.projection.resolver import Resolver
from swhen.runtime.draws import RunTimeDraws
from swhen.service.main import OBJECTS_BETWEEN_COLLECTIONS

NOW, CPUS, MEMORY_MB, GPUS, USERS = 1_800_000_000, 64, 256_000, 4, 300


def make_site(nodes):
    """A tenth of the nodes have GPUs."""
    with_gpus, gres = nodes // 10, {"gpu": GPUS, "gpu:h100": GPUS}
    named = [Node(f"c{n}", ("cpu",), CPUS, MEMORY_MB) for n in range(nodes - with_gpus)]
    named += [Node(f"g{n}", ("gpu",), CPUS, MEMORY_MB, gres) for n in range(with_gpus)]
    groups = (
        NodeGroup(nodes - with_gpus, ("cpu",), CPUS, MEMORY_MB),
        NodeGroup(with_gpus, ("gpu",), CPUS, MEMORY_MB, {"h100": GPUS}),
    )
    partitions = tuple(Partition(name, name == "cpu", max_time=2 * DAY) for name in ("cpu", "gpu"))
    return Site("large", partitions, groups, named_nodes=tuple(named))


def make_limits():
    caps = {("MaxJobsPerUser", "jobs"): 40, ("MaxTRESPerUser", "gres/gpu"): 32}
    return AccountingLimits(
        {f"u{n}": "lab" for n in range(USERS)},
        {(f"u{n}", "lab", ""): Association("normal", parent="lab") for n in range(USERS)},
        {"normal": JobLimits()},
        enforces_limits=True,
        qos_rules={"normal": Qos(caps)},
    )


def make_submission(rng):
    asked = Submission(f"u{rng.randrange(USERS)}", "cpu", 60 * rng.randint(10, 2880))
    asked = asked._replace(account="lab", qos="normal", name=f"job{rng.randrange(50)}")
    asked = asked._replace(memory_per_cpu_mb=100 * rng.randint(5, 40))
    if (kind := rng.random()) < 0.12:
        return asked._replace(partition="gpu", gpus_per_node=rng.randint(1, GPUS), cpus_per_task=8)
    if kind < 0.2:
        return asked._replace(nodes=(n := 2 ** rng.randint(0, 6)), max_nodes=n, tasks_per_node=CPUS)
    return asked._replace(cpus_per_task=rng.randint(1, 32))


def make_running(rng, site, count):
    """They fill the nodes between them."""
    for number in range(count):
        node = site.named_nodes[number % len(site.named_nodes)]
        sharers = len(range(number % len(site.named_nodes), count, len(site.named_nodes)))
        asked = make_submission(rng)._replace(
            partition=node.partitions[0],
            nodes=None,
            max_nodes=None,
            tasks_per_node=None,
            cpus_per_task=CPUS // sharers,
            gpus_per_node=max(1, GPUS // sharers) if node.gres else None,
        )
        start = NOW - rng.randrange(asked.time_limit // 2)
        request, given = (
            to_request(asked, asked.partition, site),
            Allocation(CPUS // sharers, 1, "", node.name),
        )
        yield Job(
            number + 1, start, request, State.RUNNING, start, start, None, given, submission=asked
        )


def make_pending(rng, site, first_id, count):
    """One in twenty depends on an earlier job."""
    for job_id in range(first_id, first_id + count):
        asked, submit = make_submission(rng), NOW - DAY + (job_id - first_id) * DAY // count
        after = f"afterok:{rng.randrange(1, job_id)}" * (rng.random() < 0.05)
        waiting = PendingInfo("Dependency" if after else "Priority", after)
        request = to_request(asked, asked.partition, site)
        yield Job(job_id, submit, request, eligible=submit, waiting=waiting, submission=asked)


@contextmanager
def timed(what, times=1):
    began = time.process_time()
    yield
    print(f"{what:44}{(time.process_time() - began) / times * 1000:10.2f} ms of CPU")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=2000)
    parser.add_argument("--running", type=int, default=5000)
    parser.add_argument("--pending", type=int, default=20_000)
    options, rng = parser.parse_args(), random.Random(1)
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    site, draws = make_site(options.nodes), RunTimeDraws()
    pending = list(make_pending(rng, site, options.running + 1, options.pending))
    jobs = [*make_running(rng, site, options.running), *pending]
    for job in jobs:
        ran = round(job.request.time_limit * rng.betavariate(1, 2))
        draws.learn(job._replace(state=State.COMPLETED, start=NOW - HOUR - ran, end=NOW - HOUR))
    details = QueueDetails(
        {(j.job_id, j.request.partition): Priority(rng.randrange(10**5)) for j in pending}
    )
    recent = [(job.submit, job.request) for job in pending]
    with timed("peer: sorting the queue ten times"):
        for _ in range(10):
            sorted(
                pending,
                key=lambda j: (-details.priorities[j.job_id, j.request.partition].total, j.key),
            )
    resolver = Resolver(site, make_limits())
    for poll in "the first poll", "a later poll":
        with timed(poll):
            model = QueueModel(jobs, resolver, details, NOW)
            projection = Projection(JobIndex(jobs), model, draws, recent)
    asked = [make_submission(rng) for _ in range(100)]
    new = [new_job(each, to_request(each, each.partition, site), NOW) for each in asked]
    with timed("the starts of a new job", len(new)):
        for job in new:
            projection.of_new_job([job])
    timeline, starts = projection.futures.timelines[0], projection.futures.starts
    print(f"{model.roll_outs} roll-outs with {model.problem.settings}")
    print(f"the first starts {len(timeline.runs.start) - options.running:,} jobs itself", end="")
    print(f", and {np.isfinite(starts).all(axis=0).mean():.1%} of all jobs have a start")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
