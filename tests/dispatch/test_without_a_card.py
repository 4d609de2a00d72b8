"""What needs neither pyxrt nor the RTL. `make test-fpga` has the rest."""

import sys
from contextlib import closing
from random import Random

import pytest

from swhen.dispatch.calls import ask
from swhen.dispatch.cpu import CpuEngine
from swhen.dispatch.engine import MAX_TIME, ONE, Assignment
from swhen.dispatch.reference import ReferenceEngine
from swhen.dispatch.test_vectors import generate_calls
from swhen.dispatch.xrt.cards import Cards
from swhen.dispatch.xrt.failover import FpgaWithFailover
from swhen.dispatch.xrt.restore import calls_that_give


def test_the_trial_fills_every_list_and_reaches_both_ends_of_time():
    engine, reference = CpuEngine(3, 8, 40501), ReferenceEngine(3, 8, 40501)
    times, longest = set(), 0
    for call in generate_calls(3, 8, rounds=2, seed=0):
        answer = ask(engine, call)
        assert answer == ask(reference, call)
        times.update(answer.times if isinstance(answer, Assignment) else ())
        longest = max(longest, min(map(len, engine.schedules())))
    assert (longest, min(times), max(times)) == (8, 1, MAX_TIME)
    assert len(times) > 100


@pytest.mark.parametrize("alpha", [1, 40501, ONE])
def test_any_lists_can_be_made_again_on_an_empty_engine(alpha):
    random, engine, most_worked = Random(alpha), CpuEngine(3, 6, alpha), 0
    for job in range(600):
        times = [random.choice([20, 40, 80, 300, MAX_TIME]) for _ in range(3)]
        engine.submit(job, random.choice([1, 2, 4]), times, random.randint(1, 7))
        engine.advance(random.choice([0, 0, 1, 5, 30]))
        engine.cancel(job - random.randrange(min(job + 1, 30)))
        lists, copy = engine.schedules(), CpuEngine(3, 6, alpha)
        for call in calls_that_give(lists):
            ask(copy, call)
        assert copy.schedules() == lists
        most_worked = max(most_worked, *(sum(slot.work > 0 for slot in each) for each in lists))
    assert most_worked >= 3 or alpha == 1


@pytest.mark.parametrize(
    ("python", "failure"),
    [
        ("/no/python", "cannot run /no/python: No such file or directory"),
        (sys.executable, "cannot import pyxrt: No module named 'pyxrt'"),
    ],
)
def test_without_pyxrt_the_cpu_dispatches(tmp_path, monkeypatch, python, failure):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    (tmp_path / "xclbin").touch()
    with closing(
        FpgaWithFailover(lambda: Cards({"0": tmp_path / "xclbin"}, python, 1))
    ) as failover:
        assert failover.engine(2, 1, 0).submit(1, 1, [9, 3], 0b11).machine == 1
        assert failover.failure.endswith(failure)
