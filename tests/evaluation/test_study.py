"""Sampling, simulating and measuring a study of malleable jobs."""

from random import Random

import numpy as np
import pytest

from support import job
from swhen.evaluation.resize_study.config import Study, StudyScenario, load_study
from swhen.evaluation.resize_study.measures import Mean, Measures, nodes_held
from swhen.evaluation.resize_study.sampling import Population, Rigid, Sample
from swhen.evaluation.resize_study.simulated import simulate
from swhen.evaluation.resize_study.trial import Trial
from swhen.jobs.errors import SwhenError
from swhen.jobs.site import Site
from swhen.jobs.units import DAY, HOUR
from swhen.resize.settings import ResizePolicy, ResizeSettings

MONDAY = 4 * DAY


def study(**changes):
    """An iteration takes 16 s on one node, and 8, 4 and 3 s on 2, 4 and 8. A resize takes 10 s."""
    application = {
        "iterations": 100,
        "sizes": [1, 2, 4, 8],
        "run_times": {4: "6:40", 8: "5:00"},
        "resize": {"fixed": "0:10", "send": "0", "receive": "0"},
    }
    usual = {
        "samples": 1,
        "nodes": 8,
        "load": 0.8,
        "span": "2-0",
        "warm_up": "0:10",
        "speed_up": 1,
        "user": {"jobs": 1, "think": "1:00", "deadline": "10:00", "limit_factor": 1.2},
        "application": application,
        "scenarios": {"baseline": {}},
    }
    return Study.model_validate(usual | changes)


def play(nodes, policy, *rigid, **changes):
    """Each rigid job is its submit time, nodes and run time."""
    jobs = [Rigid(submit, "ada", size, run, run) for submit, size, run in rigid]
    scenario = StudyScenario(nodes=nodes, resizing=policy and ResizeSettings(policy))
    trial = Trial(study(**changes), scenario, Sample(0, 0, 0, jobs))
    return trial, simulate(trial)


def busy_log():
    random = Random(0)
    for number in range(3000):
        submit, run = MONDAY + number * 600, random.randrange(60, 4 * HOUR)
        user, cpus = f"u{random.randrange(40)}", random.choice([1, 4, 5, 16, 33])
        yield job(number, submit, submit, submit + run, user=user, cpus=cpus, time_limit=5 * HOUR)


@pytest.fixture(scope="module")
def population():
    site = Site(total_cpus=1000, cpus_per_node=4)
    return Population(list(busy_log()), site, study(speed_up=10))


def test_the_published_application_has_its_published_figures():
    published = load_study("paper")
    program = Trial(published, published.scenarios["always-grow"], Sample(0, 0, 0, [])).program
    hours = [program.pace(n) * program.iterations / HOUR for n in (4, 8, 16, 32)]
    assert hours == pytest.approx([9.4, 4.7, 2.6, 1.83])
    pairs = [(a, b) for a in program.sizes for b in program.sizes if a != b]
    assert [pair for pair in pairs if program.resize_cost(*pair) > 300] == [(1, 2), (2, 1), (4, 1)]


@pytest.mark.parametrize("seed", range(5))
def test_a_sample_is_whole_users_near_the_target_load(population, seed):
    sample = population.sample(seed)
    users = {each.user for each in sample.jobs}
    logged = [
        ((each.submit - sample.begins) / 10, -(-each.request.cpus // 4), each.run_time / 10, 1800)
        for each in busy_log()
        if each.request.user in users
        and each.request.cpus <= 32
        and 0 <= each.submit - sample.begins < 2 * DAY
    ]
    assert [(j.submit, j.nodes, j.run_time, j.limit) for j in sample.jobs] == logged
    assert 0.76 <= sum(nodes * run for _, nodes, run, _ in logged) / (8 * 2 * DAY / 10) <= 0.84
    assert sample.begins % (7 * DAY) == MONDAY
    assert sample == population.sample(seed)
    assert sample.jobs != population.sample(seed + 1).jobs


def test_a_load_out_of_reach_is_refused():
    population = Population([job(1, 1, 1, 601)], Site(total_cpus=8), study(span="10:00"))
    with pytest.raises(SwhenError, match=r"load 8 nodes to 80% .* the nearest below was 12%"):
        population.sample(1)


def test_the_user_thinks_between_jobs_and_is_measured():
    user = {"jobs": 2, "think": "1:00", "deadline": "15:00", "limit_factor": 1.2}
    trial, record = play((4, 4), None, (0, 8, 110), (20, 8, 100), user=user)
    assert [(ran.submit, ran.sizes, ran.end) for ran in record.user] == [
        (10, [(110, 4)], 510),
        (570, [(610, 4)], 1010),
    ]
    assert Measures.of(trial, record) == pytest.approx(
        ((8 * 200 + 4 * 800) / 8000, 490, 490, 1000, False, 70, 1600 / HOUR, 0, 0, 0)
    )


def test_a_moldable_job_backfills_onto_no_more_than_is_spare():
    _, record = play((1, 8), None, (0, 3, 100), (1, 6, 100))
    assert record.user[0].sizes == [(10, 2)]
    assert record.others[1].wait == 99


def test_a_job_grows_when_nodes_come_free_and_pays_for_it():
    _, record = play((1, 8), ResizePolicy.ALWAYS_GROW, (0, 6, 87))
    assert record.user[0][1:] == ([(10, 2), (90, 8)], 90 + 10 + 90 * 3, 10, False)


def test_the_job_that_a_shrink_makes_room_for_starts_ahead_of_the_queue():
    _, record = play((2, 8), ResizePolicy.PAR_EFFICIENCY, (38, 8, 5), (39, 4, 5000))
    assert record.user[0].sizes[:2] == [(10, 8), (50, 4)]
    assert [ran.sizes[0][0] for ran in record.others] == [5050, 50]


def test_a_job_that_reaches_its_limit_is_counted_and_misses_the_deadline():
    dear = study().application.model_dump() | {
        "run_times": {4: "6:40", 8: "5:00"},
        "resize": {"fixed": "20:00", "send": "0", "receive": "0"},
    }
    trial, record = play((4, 8), ResizePolicy.ALWAYS_GROW, (0, 4, 50), application=dear)
    found = Measures.of(trial, record)
    assert (found.makespan, found.timed_out, found.met_deadline) == (480, 1, False)


@pytest.mark.parametrize("policy", ResizePolicy)
def test_no_node_is_held_twice_and_all_the_work_is_done(population, policy):
    user = {"jobs": 40, "think": "1:00", "deadline": "1-0", "limit_factor": 1.2}
    scenario = StudyScenario(nodes=(1, 8), resizing=ResizeSettings(policy))
    trial = Trial(study(user=user, warm_up="1:00:00"), scenario, population.sample(1))
    others, user = simulate(trial)
    times = np.unique([since for ran in others + user for since, _ in ran.sizes])
    assert nodes_held(others + user, times).max() == 8
    assert (len(others), len(user)) == (len(trial.rigid), 40)
    assert sum(len(ran.sizes) - 1 for ran in user) > 3
    for ran in user:
        assert not ran.timed_out
        assert sum((until - since) * nodes for since, until, nodes in ran.allocations()) >= 1599.9


def test_an_interval_is_near_two_standard_errors():
    values = np.random.default_rng(1).normal(10, 2, 400)
    mean, low, high = Mean.of(values.tolist())
    assert (mean - low, high - mean) == pytest.approx([1.96 * values.std() / 20] * 2, rel=0.05)
