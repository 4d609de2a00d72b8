"""An array costs the same however many tasks it has, and all of them count."""

import sys
import threading
from itertools import count

import pytest

from service.made_up_cluster import ME, made_up_cluster
from swhen.client import Client, Submission
from swhen.jobs.array_tasks import MAX_FOLLOWED
from swhen.jobs.job import State
from swhen.service.queue.first_forecasts import MOST_JOBS

pytestmark = pytest.mark.usefixtures("jobs_run_to_their_limits")


@pytest.fixture
def jobs_run_to_their_limits(monkeypatch):
    monkeypatch.setattr("swhen.runtime.draws.WITH_NO_HISTORY", [1.0] * 32)


@pytest.fixture
def cluster(tmp_path):
    with made_up_cluster(tmp_path) as cluster:
        yield cluster


def calls_to_take_in_and_list(tmp_path, tasks):
    """Of functions, in all of the daemon's threads. Each row that is stored makes some."""
    calls, folder = count(), tmp_path / str(tasks)
    folder.mkdir()
    threading.setprofile(lambda *_: next(calls))
    try:
        with made_up_cluster(folder) as cluster, Client(cluster.address, timeout=60) as client:
            sys.setprofile(threading.getprofile())
            before, array = next(calls), cluster.pending(1, f"1-{tasks}")
            after = {"dependency": "afterok:1", "reason": "Dependency"}
            dependants = [cluster.pending(job_id, **after) for job_id in range(2, 102)]
            cluster.store.jobs.add(cluster.poll(array, *dependants).jobs)
            listed = client.pending_jobs().jobs
            assert (len(listed), listed[0].tasks_pending) == (100, tasks)
            assert "it depends on job 1" in cluster.note("dependency=afterok:1")
            return next(calls) - before
    finally:
        sys.setprofile(None)
        threading.setprofile(None)


def test_fifty_thousand_tasks_and_their_dependants_cost_no_more_than_ten_thousand(tmp_path):
    fewer, more = (calls_to_take_in_and_list(tmp_path, tasks) for tasks in (10_000, 50_000))
    assert more - fewer < 4_000  # Not one call for ten tasks.


@pytest.mark.parametrize("tasks", [1500, 3000])
def test_every_task_counts_in_answers(cluster, tasks):
    """Four run at a time. The smaller array is split, since a job follows one of its tasks."""
    follower = cluster.pending(2, dependency="afterok:1_1", reason="Dependency", cpus=1)
    array = cluster.pending(1, f"1-{tasks}", cpus=1)
    array = array._replace(request=array.request._replace(time_limit=120))
    cluster.poll(array, follower)
    assert cluster.queue.counts() == (tasks + 1, 0)
    with Client(cluster.address) as client:
        whole, one = client.job(1), client.job(1, 1401)
        dependant = client.forecast(Submission(ME, dependency="afterok:1"))
        assert client.job(1, MAX_FOLLOWED).finish < one.start
    assert (whole.tasks, whole.tasks_pending, one.tasks) == (tasks, tasks, 0)
    assert one.start - cluster.moment == pytest.approx(350 * 120, rel=0.15)
    assert whole.finish - cluster.moment == pytest.approx(tasks / 4 * 120, rel=0.15)
    assert dependant.wait.wait_at(0.5) == pytest.approx(tasks / 4 * 120, rel=0.15)


def test_later_tasks_move_up_and_are_stored_with_their_true_wait(cluster):
    array = cluster.pending(1, "1-5000")
    batch = cluster.poll(array)
    assert (len(batch.jobs), len(batch.snapshots)) == (MAX_FOLLOWED, MOST_JOBS)
    assert cluster.poll(array).jobs == []

    started = [cluster.started(array, 2, task=1), cluster.started(array, 3, task=5000)]
    batch = cluster.poll(*started, array._replace(tasks="2-4999"))
    assert {job.array_task: (job.state, job.wait) for job in batch.jobs} == {
        1: (State.RUNNING, 2),
        5000: (State.RUNNING, 2),
        MAX_FOLLOWED: (State.PENDING, None),
        MAX_FOLLOWED + 1: (State.PENDING, None),
    }
    assert batch.snapshots == []
    assert cluster.queue.counts() == (4998, 2)


def test_an_array_too_large_to_count_says_so(cluster):
    cluster.poll(cluster.pending(1, "1-150000", cpus=1), cluster.pending(2, "1-9", cpus=1))
    with Client(cluster.address) as client:
        assert "only 100,000 waiting tasks" in client.job(1).forecast.caveat
        assert "waiting tasks" not in client.job(2).forecast.caveat
