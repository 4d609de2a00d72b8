"""Slurm's rules on invented queues in which every job runs to its limit."""

import gc
import weakref
from contextlib import suppress
from dataclasses import replace

import pytest

from projection.queues import NOW, capped, minutes_until, new, pending, project, running, site_of
from swhen.jobs.forecast import NoStartError
from swhen.jobs.job import PendingInfo
from swhen.jobs.site import Reservation
from swhen.jobs.slurm_conf import SlurmConf
from swhen.projection import effort

SITE = site_of(2)
WIDE = {"nodes": 2, "max_nodes": 2, "tasks": 8}


def test_a_job_backfills_only_if_it_ends_before_the_nodes_are_needed():
    first, short, long = pending(2, 60, SITE, **WIDE), pending(3, 30, SITE), pending(4, 90, SITE)
    projection = project(SITE, [running(1, 60, SITE, "n1", 4), first, long, short])
    assert [minutes_until(projection, job) for job in (first, short, long)] == [60, 0, 120]
    assert [minutes_until(projection, new(limit, SITE)) for limit in (30, 90)] == [0, 120]


@pytest.mark.parametrize(
    "config", [SlurmConf(backfills=False), SlurmConf(bf_max_job_test=1)], ids=["builtin", "shallow"]
)
def test_a_job_that_backfill_does_not_reach_waits_its_turn(config):
    site = site_of(2, config=config)
    queue = [running(1, 60, site, "n1", 4), pending(2, 60, site, **WIDE), pending(3, 5, site)]
    projection = project(site, queue)
    assert minutes_until(projection, queue[2]) == 120
    assert minutes_until(projection, new(5, site)) in (120, 121), "at the scheduler's next pass"


def test_priority_goes_before_age():
    old, young = pending(2, 60, SITE, **WIDE), pending(3, 60, SITE, **WIDE)
    projection = project(SITE, [running(1, 10, SITE, "n1", 4), old, young], {3: 100})
    assert (minutes_until(projection, young), minutes_until(projection, old)) == (10, 70)


def test_free_cpus_on_several_nodes_do_not_add_up():
    projection = project(SITE, [running(1, 30, SITE, "n1", 3), running(2, 50, SITE, "n2", 3)])
    assert minutes_until(projection, new(5, SITE, tasks=2)) == 0
    assert minutes_until(projection, new(5, SITE, cpus_per_task=2)) == 30


@pytest.mark.parametrize(("in_use", "minutes"), [({"n1": 4, "n2": 1}, 0), ({"n1": 3, "n2": 2}, 30)])
def test_the_cpus_in_use_tell_how_a_running_job_is_spread(in_use, minutes):
    projection = project(SITE, [running(1, 30, SITE, "n1,n2", 5)], cpus_in_use=in_use)
    assert minutes_until(projection, new(5, SITE, cpus_per_task=3)) == minutes


def test_a_completing_job_is_about_to_leave():
    leaving = running(1, 600, SITE, "n1,n2", 8)._replace(is_completing=True)
    assert minutes_until(project(SITE, [leaving]), new(5, SITE)) == 0


def test_no_start_is_before_a_begin_time_that_a_dependency_has():
    parent = pending(1, 30, SITE, waiting=PendingInfo("BeginTime", begin=NOW + 7200))
    child = pending(2, 5, SITE, waiting=PendingInfo("Dependency", "afterok:1(unfulfilled)"))
    projection = project(SITE, [parent, child])
    assert (projection.of_job(child).floor, minutes_until(projection, child)) == (7200, 150)
    assert projection.of_new_job([new(5, SITE, dependency="after:2+10")]).floor == 7800


def test_a_daily_reservation_closes_its_nodes_again_tomorrow():
    nightly = Reservation("r", NOW + 3600, NOW + 7200, 2, node_list="n[1-2]", flags=("DAILY",))
    site = site_of(2, reservations=(nightly,))
    projection = project(site, [running(1, 24 * 60, site, "n1,n2", 8)])
    assert minutes_until(projection, new(30, site)) == 24 * 60
    assert minutes_until(projection, new(90, site)) == 26 * 60


def test_a_job_that_slurm_keeps_leaving_waiting_is_overdue():
    job = pending(1, 5, SITE)
    first = project(SITE, [job])
    assert not project(SITE, [job], previous=first, now=NOW + 100).of_job(job).is_overdue
    assert project(SITE, [job], previous=first, now=NOW + 200).of_job(job).is_overdue


def test_only_later_jobs_of_higher_priority_lengthen_a_wait():
    low, high = pending(2, 9, SITE, **WIDE), pending(3, 9, SITE, **WIDE)
    recent = [(NOW - 600, pending(9, 60, SITE, "bob", tasks=4).request)]
    projection = project(
        SITE, [running(1, 10, SITE, "n1", 4), low, high], {2: 0, 3: 9}, recent=recent
    )
    assert projection.of_job(low).overtaking == pytest.approx(0.25)
    assert projection.of_job(high).overtaking == 0
    assert projection.of_job(high).arrivals > 0, "backfill lets any later job set it back"


class TestBeyondTheLastStart:
    """The fluid estimate, against the roll-outs that it stands in for."""

    SITE = site_of(8)

    def both(self, monkeypatch, jobs, site=SITE):
        exact = project(site, jobs)
        settings_for = effort.settings_for

        def cut_short(*arguments):
            settings, roll_outs = settings_for(*arguments)
            return settings._replace(most_starts=40), roll_outs

        monkeypatch.setattr("swhen.projection.queue_model.settings_for", cut_short)
        fluid = project(site, jobs)
        assert len(fluid.futures.timelines[0].runs.start) == 40
        return exact, fluid

    def test_a_deep_job_and_a_new_one_wait_for_the_work_ahead(self, monkeypatch):
        jobs = [
            pending(n, 20 + n % 7 * 10, self.SITE, cpus_per_task=1 + n % 3) for n in range(1, 400)
        ]
        exact, fluid = self.both(monkeypatch, jobs)
        for job in jobs[200], jobs[-1], new(200, self.SITE, cpus_per_task=4):
            assert minutes_until(fluid, job) == pytest.approx(minutes_until(exact, job), rel=0.15)

    def test_only_a_start_beyond_the_roll_outs_is_called_rough(self, monkeypatch, outlook):
        jobs = [pending(n, 20, self.SITE) for n in range(1, 200)]
        exact, fluid = self.both(monkeypatch, jobs)
        asked = (jobs[-1], fluid), (jobs[0], fluid), (jobs[-1], exact)
        assert ["rough" in outlook(*each).forecast.caveat for each in asked] == [True, False, False]

    def test_an_array_that_lists_two_partitions_fills_both(self, monkeypatch):
        nodes, (main,) = self.SITE.named_nodes, self.SITE.partitions
        site = replace(
            self.SITE,
            partitions=(main, replace(main, name="small", is_default=False)),
            named_nodes=(*nodes[:6], *(replace(n, partitions=("small",)) for n in nodes[6:])),
        )

        def sent(job, partitions):
            return job._replace(submission=job.submission._replace(partition=partitions))

        first = sent(pending(1, 10, site), "main,small")
        tasks = [first._replace(array_id=1, array_task=n) for n in range(960)]
        _, fluid = self.both(monkeypatch, tasks, site)
        for job in tasks[-1], new(60, site), sent(new(60, site), "small"):
            assert minutes_until(fluid, job) == pytest.approx(960 * 10 / 32, rel=0.15)

    def test_a_throttle_and_a_dependency_still_hold(self, monkeypatch):
        first = pending(1, 10, self.SITE, waiting=PendingInfo("JobArrayTaskLimit", tasks_at_once=2))
        tasks = [first._replace(array_id=1, array_task=n) for n in range(200)]
        after = pending(2, 10, self.SITE, waiting=PendingInfo("Dependency", "afterok:1_*"))
        held = pending(3, 10, self.SITE, waiting=PendingInfo("JobHeldUser"))
        stuck = pending(4, 10, self.SITE, waiting=PendingInfo("Dependency", "afterok:3"))
        exact, fluid = self.both(monkeypatch, [*tasks, after, held, stuck])
        for job, minutes in (tasks[100], 500), (after, 1000):
            assert minutes_until(exact, job) == pytest.approx(minutes, rel=0.01)
            assert minutes_until(fluid, job) == pytest.approx(minutes, rel=0.03)
        assert fluid.of_job(stuck).starts.min() == float("inf")


def test_run_minutes_run_down_while_their_job_runs():
    """4 CPUs with m minutes left, and 1 for 100, fit under 2,500 when m is 600."""
    limits, first = capped("GrpTRESRunMins", "cpu", 2500), running(1, 620, SITE, "n1", 4)
    job = pending(2, 100, SITE)
    assert minutes_until(project(SITE, [first], limits=limits), new(100, SITE)) == 20
    assert minutes_until(project(SITE, [first, job], limits=limits), job) == 20


@pytest.mark.parametrize(("held", "minutes"), [(1, 0), (4, 30)])
def test_jobs_that_share_a_node_count_it_once(held, minutes):
    limits = capped("MaxTRESPerUser", "node", 1)
    projection = project(SITE, [running(1, 30, SITE, "n1", held)], limits=limits)
    assert minutes_until(projection, new(5, SITE)) == minutes


def test_the_last_task_of_an_array_keeps_to_a_throttle_that_squeue_no_longer_shows():
    first = running(2, 30, SITE, "n1", 1)._replace(array_id=1, array_task=1)
    last = pending(1, 30, SITE, waiting=PendingInfo("JobArrayTaskLimit"))
    last = last._replace(array_id=1, array_task=2)
    assert minutes_until(project(SITE, [first, last]), last) == 30


def test_backfill_plans_for_the_last_end_of_a_batch():
    """Job 4 fits when job 2 ends, but Slurm tests it only once job 3 has too. So 5 backfills."""
    site = site_of(4)
    jobs = [running(n, minutes, site, f"n{n}", 4) for n, minutes in ((1, 1), (2, 70), (3, 120))]
    jobs += [pending(4, 60, site, nodes=3, max_nodes=3, tasks=12), pending(5, 100, site, tasks=4)]
    assert minutes_until(project(site, jobs), jobs[-1]) == 0


def test_an_expedited_job_goes_before_any_priority():
    again = pending(2, 60, SITE, waiting=PendingInfo("Resources", is_expedited=True), **WIDE)
    urgent = pending(3, 60, SITE, **WIDE)
    projection = project(SITE, [running(1, 10, SITE, "n1", 4), again, urgent], {3: 10**9})
    assert (minutes_until(projection, again), minutes_until(projection, urgent)) == (10, 70)


def test_slurms_estimate_is_only_for_an_arrays_next_task(outlook):
    tasks = [pending(2, 9, SITE, **WIDE)._replace(array_id=2, array_task=n) for n in range(3)]
    projection = project(SITE, [running(1, 10, SITE, "n1", 4), *tasks], estimates={2: NOW + 600})
    assert [outlook(task, projection).slurm_start for task in tasks] == [NOW + 600, None, None]


def test_a_poll_is_freed_without_the_cycle_collector():
    """The daemon seldom runs that, and the model of a large queue takes tens of megabytes."""
    held = pending(3, 5, SITE, waiting=PendingInfo("JobHeldUser"))
    queue = [running(1, 60, SITE, "n1", 4), pending(2, 60, SITE, **WIDE), held]
    queue += [pending(4, 5, SITE, nodes=3), pending(5, 5, SITE, user="bo", tasks=7)]
    gc.disable()
    try:
        projection = project(SITE, queue, limits=capped("MaxTRESPerJob", "cpu", 6))
        for job in *queue[1:], new(5, SITE), new(5, SITE, nodes=3):
            with suppress(NoStartError):
                minutes_until(projection, job)
        assert len(projection.model.left_out) >= 2
        model = weakref.ref(projection.model)
        del projection
        assert model() is None
    finally:
        gc.enable()
