from random import Random

import numpy as np
import pytest

from features.queues import LOG, NOW, SHARED, advance, job, random_history
from swhen.features.backlog import Backlog
from swhen.features.request import RequestFeatures
from swhen.features.reservations import Reservations
from swhen.features.snapshots import overlay_snapshots, rebuild_snapshots, revisit
from swhen.features.state import QueueState
from swhen.history.snapshot_table import Snapshot
from swhen.jobs.job import State
from swhen.jobs.site import Reservation
from swhen.jobs.units import DAY
from swhen.wait.boosted.inputs import EXTRACTORS


def with_another_future(job, now, random):
    if job.start is not None and job.start < now:
        return job if job.end < now else job._replace(end=job.end + 99, state=State.FAILED)
    if job.end < now or job.eligible is None:
        return job
    start = max(now, job.eligible) + random.randrange(DAY)
    return job._replace(start=random.choice([start, None]), end=start + 5, priority=7)


@pytest.mark.parametrize("site", [LOG, SHARED], ids=["log", "nodes"])
def test_no_feature_depends_on_the_future(site):
    jobs, random = random_history(0), Random(0)
    whole = rebuild_snapshots(QueueState(site, EXTRACTORS), jobs)
    for last in 100, 200, 300:
        now = jobs[last].submit
        short = [with_another_future(job, now, random) for job in jobs[: last + 1]]
        asked = [at for at, job in enumerate(short) if (job.eligible or 0) <= now]
        found = rebuild_snapshots(QueueState(site, EXTRACTORS), short)
        assert found[asked].tolist() == whole[asked].tolist()


def test_a_job_is_revisited_only_while_it_waits():
    jobs = [job(100, 90, 0), job(99, 10, 0), job(98, 5, 0)]
    state = QueueState(LOG, [RequestFeatures, Backlog])
    looks = list(revisit(state, jobs, {0: [20], 2: [3, 50, 200]}))
    ahead = state.names.index("class_ahead")
    assert [(at, age, row[0], row[ahead]) for at, age, row in looks] == [
        (0, 0, 0, 0),
        (2, 0, 0, 2),
        (2, 3, 3, 2),
        (2, 50, 50, 1),
    ]


def test_a_reservation_counts_from_when_it_was_seen():
    announced = [(NOW - 50, Reservation("repair", NOW + 10, NOW + 500, nodes=4))]
    state = QueueState(LOG, [Reservations])
    looks = revisit(state, [job(60), job(40)], {0: [], 1: []}, announced)
    assert [row[state.names.index("clash_nodes")] for *_, row in looks] == [0, 4]


def test_advance_stops_before_the_starts_of_its_last_second():
    jobs = [job(10, 5), job(10, 0), job(0, 0), job(-1)]
    state = QueueState(LOG, [])
    advance(state, jobs, NOW)
    assert list(state.running) == [jobs[0].key]
    assert list(state.pending) == [jobs[1].key, jobs[2].key]


def test_what_the_daemon_saw_replaces_a_first_look_by_name():
    first, requeued = job(10), job(5)
    seen = [
        Snapshot(first.key, first.eligible, ("b", "retired"), (7, 8)),
        Snapshot(requeued.key, requeued.eligible - 1, ("a", "b"), (9, 9)),
    ]
    rows = np.zeros((3, 2))
    assert overlay_snapshots(rows, ("a", "b"), [first, requeued, first], seen) == {0}
    assert rows.tolist() == [[0, 7], [0, 0], [0, 0]]
