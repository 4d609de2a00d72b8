"""No question holds up a note, and a heavy caller holds up no light one."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from service.made_up_cluster import made_up_cluster
from support import eventually
from swhen.client import Client, RefusedError, Submission
from swhen.projection.odds import Odds
from swhen.service.api.auth import Caller, RateLimiter
from swhen.service.api.turns import Turns
from swhen.service.plugin import server
from swhen.wait.by_rules import RuleForecaster

QUESTIONS = {
    "a forecast": lambda client: client.forecast(Submission()),
    "a batch": lambda client: client.forecasts([Submission()] * 10),
    "advice": lambda client: client.advise(Submission()),
    "a listing": lambda client: client.pending_jobs(),
    "a job": lambda client: client.job(2),
}


@pytest.fixture
def cluster(tmp_path):
    with made_up_cluster(tmp_path) as cluster:
        cluster.poll(*(cluster.pending(job_id) for job_id in (1, 2, 3)))
        yield cluster


@pytest.fixture
def threads():
    with ThreadPoolExecutor(8) as threads:
        yield threads


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_note_is_given_in_the_middle_of_a_question(cluster, question, monkeypatch):
    curve, calls, notes = Odds.curve, count(), []

    def curve_after_a_note(odds):
        if next(calls) == 0:
            notes.append(cluster.note())
        return curve(odds)

    monkeypatch.setattr(Odds, "curve", curve_after_a_note)
    with Client(cluster.address, timeout=90) as client:
        QUESTIONS[question](client)
    assert notes[0].startswith("swhen: likely to start in about")


def test_a_note_passes_the_questions_that_wait_and_only_one_of_them_runs(
    cluster, threads, monkeypatch
):
    explained, order = RuleForecaster.explained, []

    def noting_the_name(rules, prospect, *arguments):
        answer = explained(rules, prospect, *arguments)
        order.append(prospect.job.request.name)
        return answer

    monkeypatch.setattr(RuleForecaster, "explained", noting_the_name)
    state, turns = cluster.queue.lock, cluster.handlers.turns.lock
    with Client(cluster.address, timeout=90) as client:
        with cluster.queue.locked():
            batch = [Submission(name="question")] * 3
            answers = [threads.submit(client.forecasts, batch) for _ in range(4)]
            eventually(lambda: (state.waiting, turns.waiting) == (1, 3))
            answers.append(threads.submit(cluster.note, "name=note", sent=time.time() + 90))
            eventually(lambda: state.waiting == 2)
        assert all(each.result() for each in answers)
    assert order == ["note"] + ["question"] * 12


def test_a_note_that_is_short_of_time_goes_without_its_tip(cluster, monkeypatch):
    def tip(submission, as_put, forecaster, ask):
        return "a tip" if ask(submission).wait else ""

    monkeypatch.setattr(server, "tip", tip)
    assert cluster.note("waits_ms=600000").endswith("a tip")
    late = cluster.note("waits_ms=20", sent=time.time() - 0.011)
    assert late.startswith("swhen: likely to start")
    assert "a tip" not in late


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_caller_pays_for_the_work_that_its_question_caused(cluster, question, monkeypatch):
    """By this clock each curve takes a minute, and nothing else takes any time."""
    curve, curves = Odds.curve, []
    monkeypatch.setattr(Odds, "curve", lambda odds: curves.append(odds) or curve(odds))
    with Client(cluster.address) as client:
        cluster.handlers.turns = Turns(cluster.handlers.rate_limiter, lambda: 0)
        for _ in range(2):
            QUESTIONS[question](client)
        cluster.handlers.turns = Turns(cluster.handlers.rate_limiter, lambda: 60 * len(curves))
        QUESTIONS[question](client)
        with pytest.raises(RefusedError, match="200 forecasts a second: each 1 ms of work counts"):
            client.forecast(Submission())


def test_a_light_caller_gets_all_its_steps_between_two_of_a_heavy_one(threads):
    steps = []
    turns = Turns(RateLimiter(rate=1e9), clock=lambda: len(steps))

    def ask(name, count, after_the_tenth=lambda: None):
        with turns.taken(Caller(name, (name,))):
            for step in turns.in_steps(range(count)):
                steps.append(name)
                if step == 9:
                    after_the_tenth()

    def light_comes():
        threads.submit(ask, "light", 3)
        eventually(lambda: turns.lock.waiting)

    ask("heavy", 12, light_comes)
    assert steps == ["heavy"] * 10 + ["light"] * 3 + ["heavy"] * 2


def test_a_question_that_waits_for_a_poll_has_no_turn_meanwhile(cluster, threads, monkeypatch):
    is_waiting, has_come = threading.Event(), threading.Event()
    monkeypatch.setattr(
        cluster.queue, "wait_for_poll", lambda *_: is_waiting.set() or has_come.wait(60)
    )
    with Client(cluster.address, timeout=30) as client:
        unknown = threads.submit(client.job, 99)
        assert is_waiting.wait(60)
        assert client.forecast(Submission()).wait
        has_come.set()
        assert unknown.exception().code == "NOT_FOUND"
