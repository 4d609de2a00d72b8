"""The live queue, fed with made-up polls."""

import random
import time

import pytest

from support import job
from swhen.evaluation.synthetic import EXAMPLE_SITE, synthesize
from swhen.features.load import LoadFeatures
from swhen.features.snapshots import rebuild_snapshots
from swhen.features.state import QueueState
from swhen.history.store import open_store
from swhen.jobs.forecast import Status
from swhen.jobs.job import State
from swhen.jobs.submission import Submission
from swhen.service.queue.polled import PolledQueue
from swhen.service.workers.poller import Poll, PollFailure
from swhen.wait.registry import MODELS


class Cluster:
    def __init__(self, store, model="bayes"):
        self.store, self.queue = store, PolledQueue(model, stale_after=60)

    def poll(self, moment, *changed, gone=(), is_first=False):
        poll = Poll(moment, list(changed), [each.key for each in gone], EXAMPLE_SITE, is_first)
        return self.queue.update(poll, self.store)[:2]

    def seen_by_a_newcomer(self, moment, *names):
        probe = job(10**6 + moment, moment - 1)
        (snapshot,) = self.poll(moment, probe)[1]
        self.poll(moment, gone=[probe])
        return [snapshot.values[snapshot.names.index(name)] for name in names]


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path / "db", create=True) as store:
        yield store


@pytest.fixture
def cluster(store):
    cluster = Cluster(store)
    cluster.poll(1, is_first=True)
    return cluster


@pytest.mark.parametrize("model", MODELS)
def test_polls_at_any_rate_give_the_very_snapshots_that_the_log_gives(store, model):
    jobs = synthesize(EXAMPLE_SITE, 2, seed=2, end=1_700_000_000)
    cluster, moment, seeded = Cluster(store, model), jobs[0].submit, random.Random(1)
    cluster.poll(moment, is_first=True)
    taken = {}
    while len(taken) < len(jobs):
        moment += seeded.choice([1, 15, 300, 3000])
        sightings = [each.before(moment) for each in jobs if each.submit < moment]
        taken |= {each.key: each.values for each in cluster.poll(moment, *sightings)[1]}
    rebuilt = rebuild_snapshots(QueueState(EXAMPLE_SITE, MODELS[model].extractors), jobs)
    for each, row in zip(jobs, rebuilt, strict=True):
        assert list(taken[each.key]) == pytest.approx(list(row), nan_ok=True)


def test_jobs_already_there_at_the_start_count_but_get_no_snapshot(store):
    cluster = Cluster(store)
    assert cluster.poll(50, job(1, 10, 20), job(2, 30), is_first=True)[1] == ()
    assert cluster.seen_by_a_newcomer(61, "sys_jobs_queued", "sys_time_used") == [1, 40]


def test_an_edit_changes_the_queue_but_not_the_job_s_snapshot(cluster):
    cluster.poll(20, job(1, 10), job(2, 10, 10))
    assert cluster.poll(30, job(1, 10, time_limit=60), job(2, 10, 10, time_limit=900))[1] == []
    assert cluster.seen_by_a_newcomer(40, "sys_time_queued", "sys_time_running") == [60, 900]


def test_a_held_job_leaves_the_queue_and_gets_a_new_snapshot_on_release(cluster):
    cluster.poll(20, job(1, 10))
    cluster.poll(30, job(1, 10)._replace(eligible=None))
    assert cluster.seen_by_a_newcomer(35, "sys_jobs_queued") == [0]
    (snapshot,) = cluster.poll(50, job(1, 10)._replace(eligible=45))[1]
    assert snapshot.taken == 45


def test_what_was_asked_for_outlives_the_start(cluster):
    cluster.poll(20, job(1, 10, partition="main,large", cpus=2))
    (started,), _ = cluster.poll(30, job(1, 10, 25, partition="large", cpus=32))
    assert (started.request.partition, started.request.cpus) == ("large", 2)


def test_a_job_that_vanishes_is_presumed_over(cluster):
    cluster.poll(20, job(1, 10, 15))
    assert cluster.poll(30, gone=[job(1, 10)])[0] == [job(1, 10, 15, 30, State.UNKNOWN)]
    assert cluster.seen_by_a_newcomer(40, "sys_jobs_running") == [0]


def test_stored_jobs_that_ended_while_the_daemon_was_down_are_closed(store):
    store.jobs.add([job(1, 10, 20), job(2, 10), job(3, 10), job(4, 9000)])
    store.set_meta("last_poll", 1000)
    cluster = Cluster(store)
    cluster.poll(5000, job(3, 10), is_first=True)
    assert cluster.queue.left_unseen(store) == [
        job(1, 10, 20, 620, State.UNKNOWN),
        job(2, 10, None, 1000, State.UNKNOWN),
    ]


def test_a_notice_counts_until_a_poll_decides_and_never_in_a_stored_snapshot(cluster):
    def queued():
        features = cluster.queue._forecaster.state.features(job(0, 0).request, 30)
        return features[LoadFeatures.names.index("sys_jobs_queued")]

    cluster.queue.notice(Submission(), tasks=3, sent=10.5)
    cluster.queue.notice(Submission(), tasks=1, sent=20.5)
    cluster.queue.notice(Submission(is_held=True), tasks=1, sent=20.5)
    assert queued() == 4
    (snapshot,) = cluster.poll(20, job(1, 10))[1]
    assert snapshot.values[snapshot.names.index("sys_jobs_queued")] == 0
    assert queued() == 2
    cluster.queue.notice(Submission(), tasks=1, sent=19.9)
    cluster.poll(30)
    assert queued() == 1


def test_it_says_why_it_has_no_odds(store):
    cluster, now = Cluster(store), int(time.time())

    def answer():
        forecast = cluster.queue.forecast(Submission())
        return forecast.status, forecast.reason

    assert answer() == (Status.STALE, "swhend has not read the queue yet")
    cluster.poll(now - 600, is_first=True)
    cluster.queue.fail(PollFailure(Status.STALE, "squeue failed"))
    assert answer() == (Status.STALE, "swhend last read the queue 10 min ago: squeue failed")
    cluster.poll(now)
    assert answer() == (Status.TOO_LITTLE_HISTORY, "no bayes model has been trained yet")
    cluster.queue.fail(PollFailure(Status.PARTIAL_VIEW, "hidden"))
    assert answer() == (Status.PARTIAL_VIEW, "hidden")


def test_a_job_first_seen_running_takes_its_request_from_the_notice(cluster):
    for tasks, limit in [(64, 60), (40, 600), (2, 600)]:
        cluster.queue.notice(Submission("ada", tasks=tasks, time_limit=limit), tasks=1, sent=10.2)
    seen = [job(1, 10, 10, cpus=64, nodes=2), job(2, 10, 10, cpus=32, nodes=1)]
    assert [each.request[3:5] for each in cluster.poll(20, *seen)[0]] == [(40, 1), (2, 1)]
