from dataclasses import replace

import numpy as np
import pytest

from support import job
from swhen.dispatch.dispatcher import Dispatcher
from swhen.dispatch.engine import MAX_TIME
from swhen.dispatch.estimates import Estimate, estimate
from swhen.dispatch.listing import describe
from swhen.dispatch.machines import Machine, machines_of
from swhen.dispatch.outlook import Outlook
from swhen.dispatch.reference import ReferenceEngine
from swhen.dispatch.settings import Settings
from swhen.evaluation.synthetic import EXAMPLE_SITE
from swhen.jobs.errors import SwhenError
from swhen.jobs.events import timeline
from swhen.jobs.job import Request
from swhen.jobs.units import HOUR
from swhen.runtime.retraining import retrain
from swhen.runtime.samples import RunTimeSamples
from swhen.runtime.user_history import UserHistory

NOW = 1_700_000_000
MACHINES = [Machine("slow", 100), Machine("fast", 50, speed=4)]
BOTH = ["slow", "fast"]


def place(dispatcher, key, seconds=1000, cpus=50, now=NOW, allowed=BOTH, qos="", **options):
    request = Request(cpus=cpus, qos=qos)
    return dispatcher.place(key, request, Estimate(seconds), now, allowed=allowed, **options)


def test_jobs_go_to_the_fast_partition_until_its_backlog_outweighs_its_speed():
    dispatcher = Dispatcher(MACHINES, Settings())
    decisions = [place(dispatcher, key, cpus=40 + key) for key in range(3)]
    assert [each.partitions for each in decisions] == [("fast",), ("fast",), ("slow",)]
    assert decisions[0].reason(NOW) == (
        "of slow,fast, fast adds the least weighted delay; "
        "it ranks by weight 100 over 3 min of the whole partition, and by a run as short as 17 min"
    )


def test_a_partition_with_room_beats_a_cheaper_one_without():
    decision = place(Dispatcher(MACHINES, Settings()), 1, idle=["slow"])
    assert decision.partitions == ("slow",)
    assert "among those with room" in decision.reason(NOW)


@pytest.mark.parametrize(("choose", "partitions"), [(False, ("slow", "fast")), (True, ("fast",))])
def test_a_job_with_no_room_anywhere_waits_everywhere_unless_told(choose, partitions):
    dispatcher = Dispatcher(MACHINES, Settings(choose_when_busy=choose))
    assert place(dispatcher, 1, idle=[]).partitions == partitions
    assert [job.key for job in dispatcher.schedules(NOW)["fast"]] == [1]


@pytest.mark.parametrize(
    ("slow", "fast", "partitions"),
    [
        (Outlook(0, 1000), Outlook(500, 250), ("fast",)),
        (Outlook(0, 1000), Outlook(600, 250), ("slow", "fast")),
        (Outlook(0, 1000), Outlook(500, 250, waiting_jobs=1), ("slow", "fast")),
        (Outlook(0, 1000), Outlook(0, 250), ("fast",)),
        (Outlook(9, 1000), Outlook(0, 250), ("slow", "fast")),
        (Outlook(9, 1000), Outlook(0, 250, waiting_jobs=99), ("slow", "fast")),
        (Outlook(np.inf, 1000), Outlook(np.inf, 250), ("slow", "fast")),
    ],
    ids=["sooner", "hardly", "delays one", "tie", "first anyway", "never slower", "no start"],
)
def test_by_finish_a_job_keeps_its_list_unless_a_choice_is_clearly_better(slow, fast, partitions):
    decision = place(Dispatcher(MACHINES, Settings()), 1, outlooks={"slow": slow, "fast": fast})
    assert decision.partitions == partitions


@pytest.mark.parametrize(("guard", "seconds"), [(HOUR, 120 + 100 + 650), (300, 300)])
def test_a_job_is_confined_until_it_has_lost_all_that_it_was_to_gain(guard, seconds):
    outlooks = {"slow": Outlook(0, 1000), "fast": Outlook(100, 250)}
    decision = place(Dispatcher(MACHINES, Settings(guard=guard)), 1, outlooks=outlooks)
    assert decision.confined_until == NOW + seconds
    assert decision.reason(NOW).startswith("of slow,fast, it should finish clearly sooner in fast")


def test_a_job_that_finds_every_list_full_keeps_its_partitions_and_a_rank():
    dispatcher = Dispatcher(MACHINES, Settings(depth=1))
    first, _, last = (place(dispatcher, key) for key in range(3))
    assert (last.partitions, last.priority) == (("slow", "fast"), first.priority)
    assert "are full" in last.reason(NOW)
    dispatcher.withdraw(0)
    assert place(dispatcher, 2).partitions == ("fast",)


def test_the_order_is_the_starvation_limit_then_weight_over_work():
    dispatcher = Dispatcher(
        MACHINES, Settings(guard=HOUR, favour_short=False, qos_weights={"high": 250})
    )
    asked = {
        "huge": {"seconds": 9000, "queued_at": NOW - 10},
        "long": {"seconds": 2000},
        "urgent": {"seconds": 2000, "qos": "high"},
        "short": {"seconds": 1000},
        "narrow": {"seconds": 2000, "cpus": 1},
    }
    found = {key: place(dispatcher, key, allowed=["slow"], **job) for key, job in asked.items()}
    usual = ["narrow", "urgent", "short", "long"]
    for now, order in (NOW, [*usual, "huge"]), (NOW + HOUR - 10, ["huge", *usual]):
        assert sorted(found, key=lambda key: found[key].rank(now)) == order
        assert sorted(found, key=lambda key: -found[key].site_factor(now, 1000)) == order
    assert found["huge"].site_factor(NOW + HOUR, 1000) == 1000
    assert "past the starvation limit" in found["huge"].reason(NOW + HOUR)


@pytest.mark.parametrize(("favour_short", "first"), [(True, "wide"), (False, "long")])
def test_of_two_jobs_with_like_work_the_briefer_is_favoured(favour_short, first):
    dispatcher = Dispatcher(MACHINES, Settings(favour_short=favour_short))
    ranks = {
        key: place(dispatcher, key, seconds, cpus, allowed=["slow"]).rank(NOW)
        for key, seconds, cpus in (("long", 4000, 1), ("wide", 100, 50))
    }
    assert min(ranks, key=ranks.get) == first


def test_the_view_follows_virtual_time():
    dispatcher = Dispatcher(MACHINES, Settings(alpha=0.5))
    for key, seconds in ("a", 1200), ("b", 80), ("a", 2400):
        place(dispatcher, key, seconds, allowed=["slow"])
    assert describe(dispatcher.schedules(NOW + 20 + 300)) == [
        "slow: 1 listed, 15 min of work left",
        "   1. job a: weight 100, 20 min, 25% done",
        "fast: 0 listed, 0 s of work left",
    ]
    assert dispatcher.schedules(2 * NOW) == {"slow": [], "fast": []}


@pytest.mark.parametrize("cpus", [10, 10**6])
def test_the_tick_settles_where_few_jobs_clamp(cpus):
    dispatcher = Dispatcher([Machine("slow", cpus)], Settings(depth=256))
    clamped = []
    for key, seconds in enumerate(10 ** np.random.default_rng(0).uniform(2.2, 6.2, 1000)):
        tick = dispatcher.tick
        ticks = place(dispatcher, key, seconds, 1, allowed=["slow"]).processing_time / tick
        clamped.append(ticks in (1, MAX_TIME))
    assert np.mean(clamped[:250]) > 0.05 > np.mean(clamped[250:])
    assert sorted(job.key for job in dispatcher.schedules(NOW)["slow"]) == list(range(256))


def test_the_forest_finds_the_partition_where_jobs_run_faster():
    random, jobs = np.random.default_rng(0), []
    for number in range(1, 1500):
        name, start = str(random.choice(BOTH)), NOW + number * 1000
        jobs.append(
            job(number, start, start, start + (100 if name == "fast" else 500), partition=name)
        )
    model, history = retrain(None, RunTimeSamples.of(jobs).by_end()).model, UserHistory()
    for event in timeline(jobs):
        history.apply(event)
    request, now = jobs[-1].request, jobs[-1].end + 500
    decisions = []
    for options in {}, {"engine": ReferenceEngine}:
        dispatcher = Dispatcher([Machine(name, 1) for name in BOTH], Settings(), **options)
        dispatcher.load(model)
        guess = estimate(history, model, request, now)
        decisions.append(dispatcher.place(1, request, guess, now, allowed=BOTH))
    assert decisions[0] == decisions[1]
    assert guess.shortest == pytest.approx(100, rel=0.02)
    assert decisions[0].partitions == ("fast",)
    assert decisions[0].processing_time == pytest.approx(100, rel=0.25)


def test_without_a_model_the_estimate_is_the_last_two_runs_or_the_limit():
    history = UserHistory()
    for event in timeline([job(1, 10, 10, 110), job(2, 20, 20, 320)]):
        history.apply(event)
    asked = [Request("ada", time_limit=900), Request("bob", time_limit=900), Request("bob")]
    assert [estimate(history, None, each, 400) for each in asked] == [
        Estimate(seconds) for seconds in (200, 900, HOUR)
    ]


def test_a_share_is_of_whichever_resource_the_job_takes_most():
    main, _, gpu = machines_of(EXAMPLE_SITE)
    assert (main.share(Request(cpus=448)), main.share(Request(nodes=7))) == (0.5, 0.25)
    assert gpu.share(Request(cpus=1, gpus=4)) == 0.25


def test_mistakes_are_named():
    with pytest.raises(SwhenError, match="must be among slow,fast, not 'gpu'"):
        place(Dispatcher(MACHINES, Settings()), 1, allowed=["gpu"])
    with pytest.raises(SwhenError, match="the weight of low must be from 1 to 255, not 0"):
        replace(Settings(), qos_weights={"low": 0})


def test_ids_that_come_round_pass_over_listed_jobs(monkeypatch):
    monkeypatch.setattr("swhen.dispatch.dispatcher.MAX_JOB", 3)
    dispatcher = Dispatcher(MACHINES, Settings())
    place(dispatcher, "stays")
    for _ in range(9):
        place(dispatcher, "comes again")
    listed = [each.key for jobs in dispatcher.schedules(NOW).values() for each in jobs]
    assert sorted(listed) == ["comes again", "stays"]
