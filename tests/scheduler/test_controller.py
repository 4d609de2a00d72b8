"""One pass at a time, the model starts what a whole roll-out does."""

import pytest

from scheduler.problems import random_problem
from scheduler.stepping import SteppedBeside, open_problem
from swhen.sched.controller import Controller
from swhen.sched.engine import Tables


def test_its_starts_are_the_references():
    starts = 0
    for seed in range(120):
        both = SteppedBeside(*open_problem(seed))
        both.run()
        expected = [(*each[:3], each.grace, each.parts) for each in both.allocations]
        assert both.started == expected, seed
        starts += len(expected)
    assert starts > 500


def test_it_takes_no_running_jobs_and_no_unknown_task():
    with pytest.raises(ValueError, match="no runs"):
        Controller(Tables.of(next(p for n in range(9) if (p := random_problem(n)[0]).runs)))
    with pytest.raises(IndexError):
        Controller(Tables.of(open_problem(1)[0])).end(1000)
