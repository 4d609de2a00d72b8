"""Small random problems that use every rule of the scheduler model."""

import random

from swhen.sched.problem import (
    NEVER,
    Charge,
    Dependency,
    Entry,
    Hold,
    JobRow,
    NodeRow,
    PreemptionRule,
    Probe,
    Problem,
    Run,
    Settings,
    Shape,
)
from swhen.sched.reference.fit import fit
from swhen.sched.reference.timeline import Allocation, free_beside

CLASSES = 3


def random_nodes(rng):
    def node():
        threads = rng.choice((1, 1, 2))
        capacity = threads * rng.choice((2, 4, 6)), rng.choice((8, 16)), rng.choice((0, 0, 2, 4))
        return NodeRow(rng.choice((1, 1, 1, 5)), threads, capacity)

    return [node() for _ in range(rng.randint(1, 7))]


def random_shape(rng):
    def seldom(*values):
        return rng.choice(values) if rng.random() < 0.15 else 0

    nodes, tasks_per_node = rng.choice((1, 1, 1, 2, 3)), seldom(1, 2)
    wanted, gpus = nodes + seldom(1, 3), seldom(1, 3)
    return Shape(
        *(nodes, wanted, rng.choice((wanted, 99)), nodes + rng.choice((0, 0, 1, 5))),
        *(tasks_per_node or 1, tasks_per_node or 99, gpus, rng.choice((1, 8, 8))),
        *(seldom(1, 3), seldom(1), seldom(1), seldom(1), seldom(1)),
        per_node=(seldom(3), seldom(4, 10), seldom(1, 2)),
        per_task=(rng.choice((1, 1, 2, 3)), 0, 0 if gpus else seldom(1)),
        per_gpu=(seldom(2), 0, 1),
    )


def random_mask(rng, nodes):
    return bytes(rng.choices((0, 1, 2), (3, 20, 0.5), k=len(nodes)))


def random_charges(rng, counters=range(3)):
    charges = [Charge(n, rng.randint(1, 2), 2 + n % 3) for n in counters if rng.random() < 0.2]
    rate = rng.randint(1, 3)
    return charges + [Charge(4, 100 * rate, 350, rate)] * (len(counters) > 1 and rng.random() < 0.3)


def random_probe(rng, problem):
    return Probe(
        *(random_shape(rng), random_mask(rng, problem.nodes)),
        *(rng.randint(0, problem.settings.queued), rng.randint(1, 200), rng.choice((0, 0, 3, 90))),
        *(rng.choice((NEVER, NEVER, 150)), rng.choice((0, 0, -2)), rng.choice((0, 0, 1, 2))),
        random_charges(rng),
    )


def random_problem(seed):
    """With a run time for each task, and a phase."""
    rng = random.Random(seed)
    nodes = random_nodes(rng)
    rules = [
        [
            PreemptionRule(rng.choice((0, 0, 30)) if other < own else NEVER, rng.choice((0, 7)))
            for other in range(CLASSES)
        ]
        for own in range(CLASSES)
    ]
    masks = [bytes([1] * len(nodes)), bytes(rng.choices((0, 1), k=len(nodes)))]
    problem = Problem(None, nodes, masks, [], [], [], [], [], rules, [], [], [], [])
    count = rng.randint(1, 14)
    for _ in range(count):
        _add_pending(rng, problem, count)
    queued = len(problem.entries)
    for _ in range(rng.randint(0, 6)):
        _add_running(rng, problem)
    for owner in range(-1, -1 - rng.choice((0, 0, 1, 2)), -1):
        begins, first = rng.randint(-20, 200), len(problem.held_nodes)
        problem.held_nodes.extend(rng.sample(range(len(nodes)), rng.randint(1, len(nodes))))
        until = begins + rng.randint(1, 150)
        problem.holds.append(Hold(owner, 0, begins, until, first, len(problem.held_nodes)))
    settings = Settings(
        *(queued, rng.choice((2, 100)), rng.choice((2, 30)), rng.choice((0, 3, 500, 500))),
        *(rng.choice((2, 500)), rng.choice((100, 10_000)), rng.choice((1, 60)), seed),
        *(rng.choice((0, 0, 300)), rng.choice((2, 99))),
        *(rng.choice((4, 999, 999, 999)), rng.choice((5, 999, 999, 999))),
    )
    run_times = [rng.randint(1, 130) for _ in range(problem.jobs[-1].end_task)]
    return problem._replace(settings=settings), run_times, rng.randrange(settings.interval)


def _add_job(problem, tasks, dependencies=(), needs_any=0, most_plans=1):
    first, before = problem.jobs[-1].end_task if problem.jobs else 0, len(problem.dependencies)
    problem.dependencies.extend(dependencies)
    after = len(problem.dependencies)
    problem.jobs.append(JobRow(first, first + tasks, before, after, needs_any, most_plans))


def _add_entry(rng, problem, components=1):
    problem.shapes.append(random_shape(rng))
    problem.masks.append(random_mask(rng, problem.nodes))
    first = len(problem.charges)
    problem.charges.extend(random_charges(rng))
    end, limit = len(problem.charges), rng.choice((30, 60, 120))
    problem.charges.extend(random_charges(rng, [3]))
    problem.entries.append(
        Entry(
            *(len(problem.jobs) - 1, rng.randrange(2), len(problem.shapes) - 1),
            *(len(problem.masks) - 1, limit, rng.choice((limit, limit, 10))),
            *(rng.choice((0, 0, 0, 77)), rng.choice((NEVER,) * 9 + (100,))),
            *(rng.choice((0, 0, 0, -2)), rng.choice((0, 0, 0, 1, 2)), components),
            *(first, end, len(problem.charges)),
        )
    )


def _add_pending(rng, problem, count):
    if rng.random() < 0.1:
        for components in 2, 0:
            _add_job(problem, 1)
            _add_entry(rng, problem, components)
        return
    dependencies = [
        Dependency(rng.randrange(count), rng.randrange(2), rng.choice((0, 0, 60)))
        for _ in range(rng.choice((0, 0, 0, 0, 1, 2)))
    ]
    tasks, most_plans = rng.choice((1, 1, 1, 4)), rng.choice((0, 1, 2, 20))
    _add_job(problem, tasks, dependencies, rng.randrange(2), most_plans)
    for _ in range(rng.choice((1, 1, 2))):
        _add_entry(rng, problem)


def _add_running(rng, problem):
    free = free_beside(problem, [Allocation(0, 0, 0, 0, 0, problem.parts)])
    if parts := fit(random_shape(rng), problem.masks[0], problem.nodes, free):
        _add_job(problem, 1)
        _add_entry(rng, problem)
        first, task = len(problem.parts), problem.jobs[-1].first_task
        problem.parts.extend(parts)
        start = -rng.randint(1, 50)
        problem.runs.append(
            Run(len(problem.entries) - 1, task, start, 0, 0, first, len(problem.parts))
        )
