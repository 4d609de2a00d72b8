"""The simulator at its simplest: one queue in order of arrival, with EASY backfilling."""

from collections.abc import Sequence
from typing import NamedTuple

from swhen.sched.pool import Pool
from swhen.sched.resources import Resources
from swhen.sched.simulator import PoolRequest, Simulator


class Task(NamedTuple):
    submit: int
    limit: int
    run_time: int
    """At most the limit."""
    demand: Resources


def schedule(tasks: Sequence[Task], capacity: Resources) -> list[int]:
    """The start time of each task. They come in order of submission, and each fits on its own."""
    pool, starts = Pool(capacity), [0] * len(tasks)

    def arrive(number: int) -> None:
        submit, limit, run_time, demand = tasks[number]
        option = PoolRequest(0, pool.packing.pack(demand), run_time, limit, plan=limit)
        simulator.submit(number, (0, submit), [option])

    def note_start(number: int, _: PoolRequest) -> None:
        starts[number] = simulator.now

    simulator = Simulator([pool], note_start)
    for number, task in enumerate(tasks):
        simulator.at(task.submit, arrive, number)
    simulator.run()
    return starts
