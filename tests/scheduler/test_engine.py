"""The C equals the reference, and the reference keeps Slurm's promises."""

import random

import numpy as np
import pytest

from scheduler.problems import random_probe, random_problem
from swhen.sched.engine import Tables, parts_of, roll_out
from swhen.sched.problem import NEVER
from swhen.sched.reference.rollout import RollOut
from swhen.sched.reference.timeline import Allocation, Held, earliest, free_beside

BATCHES = [range(first, first + 60) for first in range(0, 300, 60)]


def futures(seeds):
    for seed in seeds:
        problem, run_times, phase = random_problem(seed)
        reference = RollOut(problem, run_times, phase)
        horizon = reference.run()
        yield (
            seed,
            problem,
            reference,
            horizon,
            roll_out(Tables.of(problem), np.array(run_times), phase),
        )


@pytest.mark.parametrize("seeds", BATCHES)
def test_a_roll_out_and_one_more_job_are_the_references(seeds):
    found = 0
    for seed, problem, reference, horizon, timeline in futures(seeds):
        tables = timeline.tables
        runs = [
            Allocation(*r[:5], parts_of(tables.parts[r[5] : r[6]])) for r in tables.runs.tolist()
        ]
        holds = [
            Held(*h[:4], tables.held_nodes[h[4] : h[5], 0].tolist()) for h in tables.holds.tolist()
        ]
        assert (runs, timeline.horizon) == (reference.allocations, horizon), seed
        assert holds == reference.reserved + reference.planned, seed
        rng = random.Random(seed)
        for _ in range(6):
            probe = random_probe(rng, problem)
            time, parts = timeline.earliest(probe)
            expected = earliest(problem, probe, runs, reference.reserved, reference.planned)
            assert (time, parts_of(parts)) == expected, seed
            found += time < NEVER
    assert found > len(seeds)


def test_no_node_limit_reservation_or_dependency_is_ever_overrun():
    starts = 0
    for seed, problem, reference, _, _ in futures(range(1000, 1100)):
        everything = reference.allocations
        for own in everything[len(problem.runs) :]:
            entry, starts = problem.entries[own.entry], starts + 1
            running = [each for each in everything if each.start <= own.start < each.end]
            assert min(map(min, free_beside(problem, running))) >= 0, seed
            assert all(problem.masks[entry.mask][part.node] for part in own.parts)
            for hold in reference.reserved:
                if hold.begins <= own.start + entry.least_limit and own.start < hold.until:
                    is_on_it = any(part.node in hold.nodes for part in own.parts)
                    assert hold.owner == entry.reservation or not is_on_it, seed
            if not entry.components:
                continue
            assert entry.not_before <= own.start <= entry.not_after
            job = problem.jobs[entry.job]
            met = [
                reference._done(on.job, on.on_start) + on.delay <= own.start
                for on in problem.dependencies[job.first_dependency : job.end_dependency]
            ]
            assert not met or (any if job.needs_any else all)(met), seed
    assert starts > 300


def test_a_table_of_the_wrong_width_is_refused():
    problem, run_times, _ = random_problem(1)
    tables = Tables.of(problem)
    with pytest.raises(ValueError, match="wrong shape"):
        roll_out(tables._replace(entries=tables.entries[:, 1:].copy()), np.array(run_times), 0)
