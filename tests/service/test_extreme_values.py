"""Slurm takes almost any number from a user. Such a job costs only itself."""

import random
import time
from contextlib import closing
from dataclasses import replace

import pytest

from projection.queues import site_of
from support import eventually
from swhen.api import forecast_pb2 as pb
from swhen.api.convert import to_message
from swhen.history.store import open_store
from swhen.jobs.errors import SwhenError
from swhen.jobs.job import Allocation, Request
from swhen.jobs.left_out import NOT_MODELLED, omissions
from swhen.jobs.site import Reservation
from swhen.jobs.submission import Submission
from swhen.jobs.wording import sentences
from swhen.service.api.auth import Caller
from swhen.service.api.handlers import RequestHandlers
from swhen.service.queue.polled import PolledQueue
from swhen.service.status import StatusTracker
from swhen.service.store_writer import StoreWriter
from swhen.service.workers.poller import Poll
from swhen.slurm.queue_record import QueueRecord, jobs_of

SITE = site_of(4)
ROOT = Caller("root", ("root",), True)
COUNTS = (1, 3, 65_533, 2**31 - 1, 2**32 - 3)
AMOUNTS = (*COUNTS, 2**40 - 1, 2**53, 2**62, 2**63, 2**64 - 3)
MOMENTS = (2**31, 2**33 - 1, 253_402_300_799, 865_798_149_755, 2**60, 2**63 - 1)
TEXTS = ("", "caf\xe9", "\0", "\x1b[2J%s{0}", "x" * 1024, "[(|*&")
EXTREMES = {
    **dict.fromkeys(("nodes", "max_nodes", "tasks", "tasks_per_node", "cpus_per_task"), COUNTS),
    **dict.fromkeys(("tasks_per_gpu", "cpus_per_gpu", "min_cpus_per_node", "tmp_mb"), COUNTS),
    **dict.fromkeys(("threads_per_core", "sockets_per_node", "tasks_per_core"), COUNTS),
    **dict.fromkeys(("gpus", "gpus_per_node", "gpus_per_task", "gpus_per_socket"), AMOUNTS),
    **dict.fromkeys(("memory_per_node_mb", "memory_per_cpu_mb", "memory_per_gpu_mb"), AMOUNTS),
    **dict.fromkeys(("time_limit", "time_min"), tuple(60 * each for each in COUNTS)),
    **dict.fromkeys(("begin", "deadline"), MOMENTS),
    **dict.fromkeys(("name", "work_dir", "constraint", "gpu_type"), TEXTS),
    "nice": (2**31 - 3, 3 - 2**31),
    "gres": tuple(f"scratch:{each}" for each in AMOUNTS),
    "licenses": tuple(f"matlab:{each}" for each in AMOUNTS),
    "dependency": tuple(f"after:{job}+{each}" for job in (1, 2) for each in COUNTS),
}


def extreme_submission(seeded):
    names = seeded.sample(sorted(EXTREMES), seeded.randint(1, 3))
    usual = Submission("eve", "main", 600)
    return usual._replace(**{name: seeded.choice(EXTREMES[name]) for name in names})


def polled(job_id, now, asked, state="PENDING", reason="Priority"):
    """The job as a reader makes it of slurmctld's record."""
    cpus = (asked.tasks or 1) * (asked.cpus_per_task or 1) % 2**32
    memory = asked.memory_per_node_mb or (asked.memory_per_cpu_mb or 1000) * cpus % 2**64
    tres = f"cpu={cpus},mem={memory}M,node={asked.nodes or 1}"
    request = Request(asked.user, "main", asked.time_limit, name=asked.name)
    start, end = {"PENDING": (asked.begin, None), "RUNNING": (now - 1, None)}.get(state, [now] * 2)
    given = ("cpu=1,node=1", "n1") if state == "RUNNING" else ("", "")
    times = now - 1, asked.begin or now - 1, start, end
    (job,) = jobs_of(
        QueueRecord(
            *(job_id, None, "", state, request, tres, *given, *times),
            priority=1,
            reason="BeginTime" if asked.begin else reason,
            dependency=asked.dependency,
            submission=asked,
        )
    )
    return job


class Service:
    """The daemon's parts from a poll to an answer, with no Slurm."""

    def __init__(self, store, db):
        self.store, self.now = store, int(time.time()) - 50
        self.queue = PolledQueue("boosted", stale_after=600)
        self.tracker = StatusTracker(self.queue)
        self.writer = StoreWriter(db, self.tracker)
        self.handlers = RequestHandlers(self.queue, None, self.tracker, db, 10**9)

    def poll(self, *jobs, gone=(), site=SITE):
        self.now += 1
        poll = Poll(self.now, list(jobs), [job.key for job in gone], site, not self.queue.polled)
        self.writer.add(batch := self.queue.update(poll, self.store))
        eventually(lambda: self.queue.listed == self.now or self.queue.projector.failure)
        assert not self.queue.projector.failure
        return batch

    def close(self):
        self.writer.close()


@pytest.fixture
def service(trained_db, tmp_path, left_out):
    db = tmp_path / "db"
    db.write_bytes(trained_db.read_bytes())
    with open_store(db) as store, closing(Service(store, db)) as service:
        plain = Submission("ada", "main", 600)
        service.poll(polled(1, service.now, plain, "RUNNING"), polled(2, service.now, plain))
        yield service


@pytest.mark.parametrize("seed", range(3))
def test_extreme_jobs_cost_only_themselves(service, seed):
    seeded, plain, ids = random.Random(seed), Submission("ada", "main", 600), iter(range(3, 10**6))
    stored = set()
    for _ in range(2):
        states = seeded.choices(("PENDING", "RUNNING", "FAILED"), (8, 1, 1), k=60)
        reasons = seeded.choices(("Priority", "", "JobHeldUser"), k=60)
        jobs = [
            polled(next(ids), service.now, extreme_submission(seeded), *each)
            for each in zip(states, reasons, strict=True)
        ]
        service.poll(*jobs, usual := polled(next(ids), service.now, plain))
        stored.add(usual.key)
        assert service.handlers.forecast(ROOT, plain).wait
        for job in (*jobs, usual):
            outlooks = service.handlers.job(ROOT, job.job_id, None)
            to_message(outlooks, pb.Outlooks).SerializeToString()
            assert sentences(outlooks.jobs[0].forecast)
        assert outlooks.jobs[0].forecast.wait
        service.poll(gone=jobs)

    (last,) = service.poll(polled(next(ids), service.now, plain)).snapshots
    features = dict(zip(last.names, last.values, strict=True))
    assert (features["sys_jobs_queued"], features["sys_time_queued"]) == (3, 3 * 600)
    service.close()
    assert {(each.kind, each.stage) for each in omissions.summary()} == {("job", "stored")}
    assert not service.tracker.status().problems
    assert stored <= {job.key for job in service.store.jobs.read(service.now - 60)}
    service.queue.rebuild(service.store)
    assert service.handlers.forecast(ROOT, plain).wait


@pytest.mark.parametrize("seed", range(3))
def test_an_extreme_question_gets_an_answer_or_a_clear_error(service, seed):
    seeded, answered = random.Random(seed), 0
    for _ in range(100):
        asked = extreme_submission(seeded)
        service.queue.notice(asked, 1, service.now)
        try:
            advice = service.handlers.advise(ROOT, asked)
        except SwhenError:
            continue
        to_message(advice, pb.Advice).SerializeToString()
        answered += bool(sentences(advice.as_put))
    assert answered > 25
    service.queue.projector.catch_up()
    assert not omissions.summary()
    assert not service.queue.projector.failure


def test_jobs_that_the_model_fails_on_are_left_out_until_they_change(service, left_out):
    plain = Submission("ada", "main", 600)
    jobs = [polled(each, service.now, plain) for each in range(10, 30)]
    nowhere = polled(30, service.now, plain, "RUNNING")._replace(
        allocation=Allocation(1, 1, "", "n[")
    )
    too_late = polled(31, service.now, plain._replace(begin=2**70))
    malformed = polled(32, service.now, plain._replace(exclude="n[4-"))
    service.poll(*jobs, nowhere, too_late, malformed)
    outlooks = {each.job_id: each for each in service.handlers.jobs(ROOT, "ada").jobs}
    assert {each for each in outlooks if not outlooks[each].forecast.wait} == {31, 32}
    assert outlooks[31].why == outlooks[32].why == NOT_MODELLED
    assert {each.name for each in omissions.since(0)} == {"30", "31", "32"}

    service.poll(polled(31, too_late.submit + 1, plain))
    assert service.handlers.job(ROOT, 31, None).jobs[0].forecast.wait


def test_so_are_a_node_and_a_reservation(service, left_out):
    *nodes, last = SITE.named_nodes
    broken = Reservation("odd", service.now, service.now + 600, 1, node_list="n[")
    named = *nodes, replace(last, weight=2**70)
    service.poll(site=replace(SITE, named_nodes=named, reservations=(broken,)))
    assert left_out() == [
        "1 node could not be modelled (n4)",
        "1 reservation could not be modelled (odd)",
    ]
    assert service.handlers.forecast(ROOT, Submission("ada", "main", 600, nodes=3)).wait
