"""What a job costs on the cards, singly and in batches, and on the CPU."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from swhen.dispatch.calls import Dispatch, Load
from swhen.dispatch.cpu import CpuEngine
from swhen.dispatch.engine import MAX_TICKS, ONE, Engine
from swhen.dispatch.xrt.cards import Cards
from swhen.dispatch.xrt.engine import XrtEngine, most_depth, most_machines

BATCH = 50


class Timing(NamedTuple):
    """Means for one job. Cycles are by the kernels' own count, from start to done."""

    way: str
    seconds: float
    host_seconds: float
    """The calling thread's CPU time, which no card could spare it."""
    infer_cycles: float
    schedule_cycles: float


def measure(cards: Cards, model: Load, jobs: Sequence[Dispatch]) -> list[Timing]:
    """The lists are emptied after every `BATCH` jobs, which is not counted."""
    shape = most_machines(cards), most_depth(cards), ONE
    card, cpu = XrtEngine(cards, *shape), CpuEngine(*shape)

    def spent() -> tuple[float, ...]:
        return time.perf_counter(), time.thread_time(), cards.infer.cycles, cards.schedule.cycles

    def timed(way: str, engine: Engine, place: Callable[[Sequence[Dispatch]], object]) -> Timing:
        engine.load(*model)
        totals = [0.0] * len(spent())
        for start in range(0, len(jobs), BATCH):
            before = spent()
            place(jobs[start : start + BATCH])
            totals = [sum_ + b - a for sum_, a, b in zip(totals, before, spent(), strict=True)]
            engine.advance(MAX_TICKS)
        return Timing(way, *(total / len(jobs) for total in totals))

    return [
        timed("FPGA, streaming", card, lambda some: [card.dispatch(*job) for job in some]),
        timed(f"FPGA, batches of {BATCH}", card, card.batch),
        timed("CPU", cpu, lambda some: [cpu.dispatch(*job) for job in some]),
    ]
