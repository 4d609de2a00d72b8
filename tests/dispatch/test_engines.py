"""Both engines give the answers worked out here by hand, and each other's on anything else."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forest.models import random_model
from swhen.dispatch._schedules import Schedules
from swhen.dispatch.cpu import CpuEngine
from swhen.dispatch.engine import MAX_SCALE, MAX_TICKS, MAX_TIME, ONE, Release, Slot
from swhen.dispatch.reference import ReferenceEngine, zip_time
from swhen.forest import FixedForest

RANDOM = np.random.default_rng(0)
FORESTS = [FixedForest.from_json(random_model(RANDOM, 20, 8, 3, np.arange(-3, 4))) for _ in "ab"]


@pytest.fixture(params=[ReferenceEngine, CpuEngine])
def engine_type(request):
    return request.param


def jobs_of(engine):
    return [[slot.job for slot in slots] for slots in engine.schedules()]


def test_cost_is_own_finish_plus_the_delay_to_others(engine_type):
    engine = engine_type(1, 4, ONE)
    assert engine.submit(1, 2, [16], 1).cost == 2 * 16 * ONE
    engine.advance(4)
    assert engine.submit(2, 1, [32], 1).cost == (12 + 32) * ONE
    # Job 1 has 2 - 4 * 2/16 of its weight left, and job 2 all of its 1.
    assert engine.submit(3, 3, [4], 1).cost == (3 * 4 + 4 * 2.5) * ONE
    assert engine.schedules() == [[Slot(3, 3, 4, 0), Slot(1, 2, 16, 4), Slot(2, 1, 32, 0)]]


def test_ties_go_to_the_lowest_machine_and_the_earliest_job(engine_type):
    engine = engine_type(2, 4, ONE)
    assert [engine.submit(job, 1, [8, 8], 0b11).machine for job in range(3)] == [0, 1, 0]
    engine.submit(3, 2, [16, 16], 0b01)
    assert jobs_of(engine) == [[0, 2, 3], [1]]


def test_a_job_takes_only_an_allowed_machine_with_room(engine_type):
    engine = engine_type(3, 1, ONE)
    assert [engine.submit(job, 1, [1, 5, 9], 0b110).machine for job in range(3)] == [1, 2, None]
    assert (engine.cancel(0), engine.cancel(0), engine.cancel(2)) == (True, False, False)
    assert engine.submit(2, 1, [1, 5, 9], 0b110).machine == 1


@pytest.mark.parametrize(("alpha", "due"), [(0, 1), (0.5, 5), (0.618, 7), (1, 10)])
def test_release_comes_at_alpha_of_the_time_rounded_up(engine_type, alpha, due):
    engine = engine_type(1, 2, round(alpha * ONE))
    for job in range(2):
        engine.submit(job, 1, [10], 1)
    assert engine.advance(due - 1) == []
    assert engine.advance(MAX_TICKS) == [Release(1, 0, 0), Release(1 + due, 0, 1)]


@pytest.mark.parametrize(
    ("days", "scale", "ticks"), [(0.5, 96, 48), (0.02, 96, 1), (-3, 96, 1), (700, 96, MAX_TIME)]
)
def test_the_zipper_turns_days_into_the_published_blocks(days, scale, ticks):
    assert zip_time(round(days * ONE), scale * ONE) == ticks


@given(st.integers(-(2**63), 2**63 - 1) | st.integers(0, 2**24), st.integers(0, MAX_SCALE))
def test_the_zippers_agree(total, scale):
    _, _, times = Schedules(1, 1, 0).zip(0, 1, 1, np.array([total]), [scale])
    assert times == (zip_time(total, scale),)


def commands(machines):
    def each(values):
        return st.lists(values, min_size=machines, max_size=machines)

    job, mask = st.integers(0, 15), st.just(2**machines - 1) | st.integers(0, 2**machines - 1)
    weight = st.sampled_from([1, 2, 255]) | st.integers(1, 255)
    time = st.integers(1, 6) | st.integers(1, MAX_TIME) | st.just(MAX_TIME)
    row = st.lists(st.integers(-4, 4), min_size=2, max_size=2).map(lambda x: np.array(x, np.int32))
    return st.one_of(
        st.tuples(st.just("submit"), job, weight, each(time), mask),
        st.tuples(st.just("dispatch"), job, weight, row, each(st.integers(0, MAX_SCALE)), mask),
        st.tuples(st.just("advance"), st.integers(0, 5) | st.integers(0, MAX_TICKS)),
        st.tuples(st.just("cancel"), job),
        st.tuples(st.just("load"), st.sampled_from(FORESTS), each(st.integers(-3, 3))),
    )


def answer(engine, method, *arguments):
    try:
        return getattr(engine, method)(*arguments), engine.schedules()
    except ValueError as error:
        return str(error), engine.schedules()


@settings(max_examples=100)
@given(st.data(), st.integers(1, 3), st.integers(1, 5), st.integers(0, ONE))
def test_the_engines_agree_on_any_commands(data, machines, depth, alpha):
    reference, native = ReferenceEngine(machines, depth, alpha), CpuEngine(machines, depth, alpha)
    for command in data.draw(st.lists(commands(machines), min_size=15, max_size=40)):
        assert answer(native, *command) == answer(reference, *command)


@pytest.mark.parametrize(
    ("machines", "depth", "jobs", "pace"),
    [(6, 10, 5000, 300), (1, 256, 900, 2000), (140, 2, 600, 2)],
)
def test_the_engines_agree_on_a_long_overloaded_stream(machines, depth, jobs, pace):
    engines = ReferenceEngine(machines, depth, 40501), CpuEngine(machines, depth, 40501)
    random, refused = np.random.default_rng(1), 0
    for job in range(jobs):
        times = (2 ** random.uniform(8, 16.5, machines)).clip(1, MAX_TIME).astype(int).tolist()
        mask = int.from_bytes(random.bytes(32)) % 2**machines or 1
        weight = int(random.choice([1, 254, 255, 255]))
        expected, placed = (engine.submit(job, weight, times, mask) for engine in engines)
        assert placed == expected
        refused += placed.machine is None
        ticks, victim = int(random.integers(pace)), int(random.integers(9 * job + 1))
        expected, found = ((engine.advance(ticks), engine.cancel(victim)) for engine in engines)
        assert found == expected
    assert engines[0].schedules() == engines[1].schedules()
    assert 0 < refused < jobs


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (("submit", 1, 0, [1, 1], 1), "a weight must be from 1 to 255, not 0"),
        (("submit", 1, 1, [1, 65536], 1), "a time must be from 1 to 65535, not 65536"),
        (("submit", 1, 1, [1], 1), "times must number 2, one for each machine, not 1"),
        (("submit", 1, 1, [1, 1], 4), "a mask must have at most 2 bits, not be 4"),
        (("submit", 1, 1, [1, 1], -1), "a mask must have at most 2 bits, not be -1"),
        (("submit", 7, 1, [1, 1], 1), "job 7 is listed already"),
        (("cancel", 2**70), f"a job's id must be from 0 to 4294967295, not {2**70}"),
        (("advance", -1), "ticks must be from 0 to 4294967295, not -1"),
        (("load", FORESTS[0], [0]), "codes must number 2, one for each machine, not 1"),
        (
            ("dispatch", 1, 1, np.zeros(2, np.int32), [1, 1], 1),
            "a forest must be loaded before a job is dispatched",
        ),
    ],
)
def test_a_wrong_call_says_why_and_changes_nothing(engine_type, command, message):
    engine = engine_type(2, 2, ONE)
    engine.submit(7, 1, [5, 5], 0b10)
    assert answer(engine, *command) == (message, [[], [Slot(7, 1, 5, 0)]])


@pytest.mark.parametrize("shape", [(0, 1, 0), (257, 1, 0), (1, 0, 0), (1, 257, 0), (1, 1, ONE + 1)])
def test_an_impossible_shape_is_refused(engine_type, shape):
    with pytest.raises(ValueError, match="must be from"):
        engine_type(*shape)


@pytest.mark.parametrize(
    "junk", [None, "ab", 1.5, [None, None], np.zeros(2), np.zeros(4, int)[::2]]
)
def test_the_c_module_refuses_junk_in_every_argument(junk):
    schedules = Schedules(2, 2, ONE)
    for method, arguments in (
        (Schedules, (1, 1, 1)),
        (schedules.submit, (1, 1, 1, [1, 1])),
        (schedules.zip, (1, 1, 1, np.ones(2, np.int64), [1, 1])),
        (schedules.advance, (1,)),
        (schedules.cancel, (1,)),
        (schedules.slots, (1,)),
    ):
        with pytest.raises(TypeError):
            method(*arguments[:-1])
        for place in range(min(len(arguments), 4)):
            with pytest.raises((TypeError, ValueError)):
                method(*arguments[:place], junk, *arguments[place + 1 :])
    assert schedules.slots(0) == schedules.slots(1) == []
