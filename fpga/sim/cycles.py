"""Sustained cycles for a job, by the kernels' own count. Every reply is checked on the way."""

from collections.abc import Callable
from random import Random

from fpga.sim.design import Design
from fpga.sim.exchanges import Exchange, Model, Schedule
from fpga.sim.verilated import Kernel

from swhen.dispatch.engine import ONE

FEATURES, SPLITS = 68, 8
"""The run-time model's features, and the deepest that its trees may be."""
JOBS = 60


def to_predict(design: Design) -> float:
    model = Model(Random(0), design.machines, FEATURES, SPLITS)
    return _sustained(design, [*model.trees(), model.swap()], lambda _: [model.predict()])


def to_place(design: Design) -> float:
    """A SUBMIT alone."""
    schedule, submit = _schedule(design)
    return _sustained(design, [schedule.reset], lambda job: [submit(job)])


def to_see_through(design: Design) -> float:
    """All that a job brings: a SUBMIT, an ADVANCE that releases it, and a CANCEL at its end."""
    schedule, submit = _schedule(design)
    return _sustained(
        design,
        [schedule.reset],
        lambda job: [submit(job), schedule.advance(99), schedule.cancel(job)],
    )


def _schedule(design: Design) -> tuple[Schedule, Callable[[int], Exchange]]:
    schedule = Schedule(design.machines, design.depth or 1, ONE)
    times, mask = [50] * design.machines, 2**design.machines - 1
    return schedule, lambda job: schedule.submit(job, 100, times, mask)


def _sustained(
    design: Design, set_up: list[Exchange], job: Callable[[int], list[Exchange]]
) -> float:
    """The difference between a long launch and a short one, so that their fixed costs cancel."""
    with Kernel(design) as kernel:
        kernel.converse(set_up)
        short, long = (
            kernel.converse([exchange for at in jobs for exchange in job(at)])
            for jobs in (range(JOBS), range(JOBS, 3 * JOBS))
        )
    return (long - short) / JOBS
