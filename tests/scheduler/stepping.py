"""A controller that is stepped beside the reference's roll-out."""

import numpy as np

from scheduler.problems import random_problem
from swhen.sched.controller import Controller
from swhen.sched.engine import Tables, parts_of
from swhen.sched.problem import NEVER
from swhen.sched.reference.rollout import RollOut


def open_problem(seed):
    """A random problem with nothing running and no dependencies."""
    problem, run_times, phase = random_problem(seed)
    jobs = [job._replace(first_dependency=0, end_dependency=0) for job in problem.jobs]
    settings = problem.settings._replace(most_starts=NEVER)
    emptied = {"runs": [], "parts": [], "dependencies": []}
    return problem._replace(settings=settings, jobs=jobs, **emptied), run_times, phase


class SteppedBeside(RollOut):
    """Asks a controller for each pass that the reference makes, and compares them before it."""

    def __init__(self, problem, run_times, phase):
        super().__init__(problem, run_times, phase)
        self.controller, self.started = Controller(Tables.of(problem)), []

    def _main_pass(self, depth):
        for each in self.allocations:
            if each.end <= self._now:
                self.controller.end(each.task)
        if self._now % 3 == 0:
            running = [(r.task, parts_of(r.parts)) for r in self.controller.running()]
            assert running == [(each.task, each.parts) for each in self._running()]
        queue = np.arange(self._settings.queued)
        started = self.controller.schedule(self._now, queue, depth == NEVER).started
        self.started += [(*each[:4], parts_of(each.parts)) for each in started]
        super()._main_pass(depth)
