import pytest

from features.queues import random_history
from swhen.features.extractor import code_of
from swhen.features.load import LoadFeatures
from swhen.features.snapshots import rebuild_snapshots
from swhen.features.state import QueueState
from swhen.jobs.site import Site


def recount(jobs, position):
    """The 44 attributes of one job, from the records alone."""
    job = jobs[position]
    now, request = job.queued_at, job.request
    running = [j for j in jobs if j.start is not None and j.start < now <= j.end]
    queued = [
        j
        for at, j in enumerate(jobs)
        if j.queued_at is not None
        and (j.queued_at, at) < (now, position)
        and (j.end if j.start is None else j.start) >= now
    ]
    limit, cpus, partition = request.time_limit or 0, request.cpus or 0, request.partitions[0]
    expected = {
        "site": code_of("here"),
        "username": code_of(request.user),
        "class": code_of(partition),
        "when_submitted": now,
        "time_requested": limit,
        "cpu_time_requested": limit * cpus,
        "tasks_requested": cpus,
        "nodes_requested": request.nodes or 0,
    }
    scopes = {
        "sys": lambda j: True,
        "class": lambda j: partition in j.request.partitions,
        "user": lambda j: j.request.user == request.user,
    }
    for scope, belongs in scopes.items():
        for phase, members in ("running", running), ("queued", queued):
            totals = dict.fromkeys(["jobs", "tasks", "nodes", "time", "cpu_time"], 0)
            for j in filter(belongs, members):
                totals["jobs"] += 1
                totals["tasks"] += size(j, "cpus", phase)
                totals["nodes"] += size(j, "nodes", phase)
                totals["time"] += j.request.time_limit or 0
                totals["cpu_time"] += (j.request.time_limit or 0) * size(j, "cpus", phase)
            expected |= {f"{scope}_{name}_{phase}": total for name, total in totals.items()}
        used = [(now - j.start, size(j, "cpus", "running")) for j in filter(belongs, running)]
        expected[f"{scope}_time_used"] = sum(time for time, _ in used)
        expected[f"{scope}_cpu_time_used"] = sum(time * cpus for time, cpus in used)
    return expected


def size(job, unit, phase):
    given = getattr(job.allocation, unit) if phase == "running" else None
    return given or getattr(job.request, unit) or 0


@pytest.mark.parametrize("seed", range(3))
def test_all_44_equal_a_recount(seed):
    jobs = random_history(seed, jobs=250)
    rows = rebuild_snapshots(QueueState(Site("here"), [LoadFeatures]), jobs)
    assert rows.shape == (250, 44)
    for position, job in enumerate(jobs):
        if job.queued_at is not None:
            found = dict(zip(LoadFeatures.names, rows[position], strict=True))
            assert found == recount(jobs, position)


def test_codes_are_fixed_and_exact_in_single_precision():
    assert code_of("123456789") == 0xCBF439  # The top of CRC-32's published check value.
    assert code_of("\udcff") < 2**24
