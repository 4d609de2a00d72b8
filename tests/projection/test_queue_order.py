"""Who goes first where QOS preempt and partitions overlap, and what a waiting job is told."""

from dataclasses import replace

from projection.queues import NOW, minutes_until, new, pending, project, running, site_of
from swhen.jobs.associations import AccountingLimits, Qos
from swhen.jobs.job import JobKey
from swhen.jobs.site import Reservation
from swhen.jobs.slurm_conf import SlurmConf
from swhen.projection.queue_order import Promotions, order_of

SITE = site_of(1, config=SlurmConf(preempt_type="qos"))
LIMITS = AccountingLimits(
    qos_rules={"low": Qos(), "normal": Qos(), "high": Qos(preempts=frozenset({"low"}))},
    preempt_mode=frozenset({"requeue"}),
)


def test_a_qos_that_preempts_passes_only_the_jobs_that_it_could_preempt(outlook):
    queue = [
        pending(job_id, 60, SITE, tasks=4, qos=qos)
        for job_id, qos in enumerate(("normal", "low", "high"), 2)
    ]
    projection = project(SITE, [running(1, 60, SITE, "n1", 4, qos="normal"), *queue], limits=LIMITS)
    assert [minutes_until(projection, job) for job in queue] == [60, 180, 120]
    assert minutes_until(projection, new(60, SITE, tasks=4, qos="high")) == 180
    assert "behind jobs that were submitted earlier" in outlook(queue[2], projection).why
    without_normal = project(SITE, [running(1, 60, SITE, "n1", 4), *queue[1:]], limits=LIMITS)
    assert "behind jobs of a QOS that preempts" in outlook(queue[1], without_normal).why


def test_a_job_that_preempts_is_warned_of_one_ahead_that_would_get_the_nodes():
    victim, job = running(1, 60, SITE, "n1", 4, qos="low"), new(10, SITE, qos="high")

    def left_out(*queue):
        return project(SITE, [victim, *queue], limits=LIMITS).of_new_job([job]).unmodelled

    assert left_out() == left_out(pending(2, 60, SITE, tasks=4, qos="low")) == ()
    assert "frees by preempting" in left_out(pending(2, 60, SITE, tasks=4, qos="normal"))[0]


def test_a_chain_of_preemption_is_followed_through():
    names = "low", "other", "middle", "top"
    orders = {qos: order_of((), JobKey(at, at, -1)) for at, qos in enumerate(names)}
    promotions = Promotions({"top": {"middle"}, "middle": {"low"}}, orders.items())
    in_turn = sorted(names, key=lambda qos: promotions.moved_up(qos, orders[qos]))
    assert in_turn == ["top", "middle", "low", "other"]


def test_a_job_is_not_next_in_line_while_a_higher_tier_wants_its_nodes(outlook):
    site, both = site_of(1), ("main", "owner")
    site = replace(
        site,
        partitions=(*site.partitions, replace(site.partitions[0], name="owner", priority_tier=9)),
        named_nodes=(replace(site.named_nodes[0], partitions=both),),
        nodes=(replace(site.nodes[0], partitions=both),),
    )
    own, owners = pending(2, 30, site), pending(3, 60, site, tasks=4)
    owners = owners._replace(
        request=owners.request._replace(partition="owner"),
        submission=owners.submission._replace(partition="owner"),
    )
    projection = project(site, [running(1, 60, site, "n1", 4), own, owners])
    assert "but jobs in partition owner go first on the same nodes" in outlook(own, projection).why
    assert outlook(owners, projection).why == "it is next in line, and waits for job 1 to end"


def test_the_limit_that_beats_a_maintenance_allows_for_the_wait_before_it(outlook):
    works = Reservation("works", NOW + 7200, NOW + 9000, 1, is_maintenance=True, node_list="n1")
    site = site_of(1, reservations=(works,))
    job = pending(2, 300, site)
    said = outlook(job, project(site, [running(1, 30, site, "n1", 4), job]))
    assert int(said.help.rpartition("timelimit=")[2]) in (87, 88)
