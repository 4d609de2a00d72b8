"""What the roll-outs leave out is named, and only to the jobs that it bears on."""

from dataclasses import replace

from projection.queues import NOW, capped, new, project, running, site_of
from swhen.jobs.advice import Option
from swhen.jobs.forecast import BOOT_TIME, Forecast, Status
from swhen.jobs.job import State
from swhen.jobs.slurm_conf import SlurmConf
from swhen.jobs.wording import risks


def left_out(site, jobs=(), limits=None, **options):
    return project(site, jobs, limits=limits).of_new_job([new(10, site, **options)]).unmodelled


def test_the_boot_of_a_node_that_is_powered_down():
    site = site_of(2)
    awake, asleep = site.named_nodes
    site = replace(site, named_nodes=(awake, replace(asleep, is_powered_down=True)))
    assert left_out(site) == ()
    assert left_out(site, nodes=2) == (BOOT_TIME,)
    assert left_out(site, [running(1, 60, site, "n1", 4)]) == (BOOT_TIME,)
    forecast = Forecast(Status.OK, NOW, caveat=f"these odds leave out {BOOT_TIME}")
    assert risks(Option(("-p", "cloud"), forecast)) == "nodes must boot first"


def test_limits_that_are_enforced_but_could_not_be_read():
    site, limits = site_of(1, config=SlurmConf(enforces_limits=True)), capped("GrpJobs", "jobs", 1)
    assert left_out(site_of(1)) == left_out(site, limits=limits) == ()
    assert left_out(site) == ("limits that swhen cannot read",)
    assert left_out(site, limits=replace(limits, is_partial=True), user="bob") == left_out(site)


def test_a_suspended_job_that_is_in_the_way():
    site = site_of(1)
    job = running(1, 60, site, "n1", 4, memory_per_node_mb=3000)._replace(state=State.SUSPENDED)
    assert left_out(site, [job], memory_per_node_mb=1000) == ()
    assert left_out(site, [job], memory_per_node_mb=2000) == ("how long jobs stay suspended",)


def test_a_negative_nice_of_anyone_but_root():
    assert left_out(site_of(1), nice=5) == left_out(site_of(1), nice=-5, user="root") == ()
    assert "negative --nice" in left_out(site_of(1), nice=-5)[0]


def test_more_tasks_than_max_nodes_on_the_slurm_that_may_hold_such_a_job():
    old = site_of(2, config=SlurmConf(version=(25, 11)))
    old = replace(old, partitions=(replace(old.partitions[0], max_nodes=2),))
    site = replace(old, config=SlurmConf(version=(26, 5)))
    assert "more tasks than MaxNodes" in left_out(site, tasks=3)[0]
    assert left_out(site, tasks=3, nodes=1, max_nodes=2) == left_out(site, tasks=2) == ()
    assert left_out(old, tasks=3) == ()
