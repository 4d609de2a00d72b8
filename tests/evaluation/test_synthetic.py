import numpy as np
import pytest

from swhen.evaluation.synthetic import EXAMPLE_SITE, synthesize
from swhen.history.formats import read_log
from swhen.jobs.events import Change, timeline
from swhen.jobs.totals import least_submission
from swhen.sandbox.layout import sandbox_site
from swhen.sched.fifo import Task, schedule
from verdicts import objection

END = 1_700_000_000


def test_a_job_may_jump_the_queue_only_if_it_delays_nobody_at_its_head():
    tasks = [
        Task(0, 100, 100, {"cpus": 6}),
        Task(1, 100, 100, {"cpus": 8}),
        Task(2, 200, 10, {"cpus": 3}),
        Task(3, 200, 200, {"cpus": 2}),
        Task(4, 90, 90, {"cpus": 2}),
    ]
    assert schedule(tasks, {"cpus": 10}) == [0, 100, 200, 3, 4]


def test_a_task_that_can_never_fit_is_refused():
    with pytest.raises(ValueError, match="a task must fit in"):
        schedule([Task(0, 1, 1, {"gpus": 1})], {"cpus": 1})


def test_easy_gives_the_published_slowdown_on_kth(real_log):
    """Gaussier et al. (SC15) report 92.58."""
    tasks = [
        Task(job.submit, limit, min(job.run_time, limit), {"cpus": job.request.cpus})
        for job in read_log(real_log("KTH"))[0]
        if job.run_time and job.request.cpus and (limit := job.request.time_limit)
    ]
    submit, _, run = np.array([task[:3] for task in tasks]).T
    wait = schedule(tasks, {"cpus": 100}) - submit
    slowdown = np.maximum(1, (wait + run) / np.maximum(run, 10))
    assert slowdown.mean() == pytest.approx(92.58, rel=0.02)


def test_a_seed_settles_the_history():
    histories = [synthesize(EXAMPLE_SITE, 3, seed, END) for seed in (1, 1, 2)]
    assert histories[0] == histories[1] != histories[2]


@pytest.mark.parametrize("site", [EXAMPLE_SITE, sandbox_site(1), sandbox_site(8)])
def test_the_history_could_have_happened_on_the_site(site):
    jobs = synthesize(site, 20, seed=1, end=END)
    assert not any(objection(least_submission(job.request), site) for job in jobs)
    assert all(job.end < END and job.run_time <= job.request.time_limit for job in jobs)
    assert 0.1 < np.mean([job.wait < 60 for job in jobs]) < 0.9

    busy, capacity = 0, sum(group.count * group.cpus for group in site.nodes)
    for event in timeline(jobs):
        if event.change is Change.QUEUED:
            assert busy <= capacity
        else:
            busy += event.job.allocation.cpus * (1 if event.change is Change.STARTED else -1)
