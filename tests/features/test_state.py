"""What must hold for all feature extractors together."""

from random import Random

import numpy as np
import pytest

from features.queues import LOG, NOW, SHARED, advance, ask, job, random_history, random_request
from swhen.features.extractor import REPLAY_WINDOW
from swhen.features.state import QueueState
from swhen.jobs.events import Change, Event, timeline
from swhen.jobs.job import Request, State
from swhen.jobs.units import DAY
from swhen.wait.boosted.inputs import EXTRACTORS

pytestmark = pytest.mark.parametrize("site", [LOG, SHARED], ids=["log", "nodes"])


def state_of(site, jobs):
    state = QueueState(site, EXTRACTORS)
    advance(state, jobs, NOW)
    return state


def readings(state):
    random = Random(0)
    fresh = [state.features(random_request(random), NOW) for _ in range(30)]
    return fresh + [state.features_of(state.pending[key], NOW) for key in sorted(state.pending)]


@pytest.mark.parametrize("seed", range(4))
def test_the_last_weeks_give_the_same_state_as_the_whole_history(site, seed):
    jobs = random_history(seed, jobs=900, days=120)
    lately = [job for job in jobs if job.end >= NOW - REPLAY_WINDOW]
    assert len(lately) < len(jobs) / 2
    assert readings(state_of(site, lately)) == readings(state_of(site, jobs))


def test_reading_changes_nothing(site):
    state = state_of(site, random_history(0))
    before = readings(state)
    state.features(ask(user="new", partition="new", gpus=1, gpu_type="new"), NOW + 100 * DAY)
    assert readings(state) == before


def test_a_withdrawn_job_leaves_no_trace(site):
    state = state_of(site, random_history(0))
    before = readings(state)
    state.enqueue((0, 0, 0), ask(partition="gpu", gpus=3, gpu_type="a100"), NOW - 5, None)
    assert readings(state)[:30] != before[:30]
    assert state.withdraw((0, 0, 0)).request.gpus == 3
    assert state.withdraw((0, 0, 0)) is None
    assert readings(state) == before


def test_an_edited_job_counts_as_if_it_had_always_been_so(site):
    waiting, running = job(50, time_limit=60), job(90, 70, time_limit=100, priority=5)
    history = [job for job in random_history(0) if job.submit < NOW - 100]
    edited = [each._replace(request=ask(time_limit=DAY)) for each in (running, waiting)]
    state = state_of(site, [*history, running, waiting])
    state.apply(Event(running.start, Change.STARTED, 0, edited[0]))
    state.apply(Event(waiting.eligible, Change.QUEUED, 0, edited[1]))

    # The waits of recent starts stay filed under the limit that the job started with.
    same = [not name.startswith(("length_", "shape_", "twin_")) for name in state.names]
    expected = readings(state_of(site, history + edited))
    assert np.array(readings(state))[:, same].tolist() == np.array(expected)[:, same].tolist()


def test_a_job_that_is_queued_again_stops_running(site):
    running = job(90, 70)
    state = state_of(site, [running])
    state.apply(Event(NOW, Change.QUEUED, 0, running._replace(state=State.PENDING)))
    assert (list(state.pending), state.running) == ([running.key], {})


def test_events_out_of_order_give_the_same_queue(site):
    jobs = [job(300 - at, user=f"u{at % 3}", cpus=1 + at % 5) for at in range(20)]
    jobs += [job(400, 200 - at, cpus=1 + at % 3) for at in range(10)]
    events = list(timeline(sorted(jobs, key=lambda job: job.submit)))
    Random(0).shuffle(events)
    state = QueueState(site, EXTRACTORS)
    for event in sorted(events, key=lambda event: event.change):
        state.apply(event)
    assert readings(state) == readings(state_of(site, sorted(jobs, key=lambda job: job.submit)))


@pytest.mark.parametrize("history", [[], random_history(1)], ids=["empty", "busy"])
@pytest.mark.parametrize(
    "request_",
    [Request(), ask(cpus=2**39, gpus=2**39, memory_mb=2**39, time_limit=2**39, nodes=1)],
    ids=["blank", "huge"],
)
def test_any_request_has_finite_features(site, history, request_):
    state = state_of(site, history)
    state.enqueue("twin", request_, NOW + 5, None)
    features = state.features(request_, NOW)
    assert len(features) == len(set(state.names))
    assert np.isfinite(np.array(features, np.float32)).all()
