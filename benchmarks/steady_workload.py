"""The invented users of steady_queue.py, and the jobs that they submit."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

ACCOUNTS = ("climate",) * 3 + ("learning",) * 3 + ("genomics",) * 2
"""Of each user."""
_LEAST_GAP = 1.0
_TIME_OUTS, _CRASHES, _CANCELLATIONS = 0.04, 0.06, 0.04


class Habit(NamedTuple):
    """A kind of job that one user submits again and again."""

    user: int
    name: str
    flags: str
    minutes: int
    """The time limit."""
    median_seconds: int
    spread: float
    """The standard deviation of the run time's logarithm."""
    frequency: float
    follows: str = ""
    """The habit whose last job it depends on."""


HABITS = (
    Habit(0, "ocean", "-N 2 --ntasks-per-node 16", 8, 170, 0.2, 3),
    Habit(0, "regrid", "-c 4", 3, 45, 0.4, 3, follows="ocean"),
    Habit(1, "weather", "-N 1 --exclusive", 6, 150, 0.3, 6),
    Habit(1, "check", "-q quick -c 2", 2, 25, 0.6, 6),
    Habit(2, "ice", "-n 12", 10, 120, 0.6, 8),
    Habit(2, "coupled", "-N 4 --ntasks-per-node 12", 4, 100, 0.15, 1),
    Habit(3, "train", "-p gpu --gres gpu:a100:4 -c 8", 8, 160, 0.3, 3),
    Habit(3, "evaluate", "-p gpu --gres gpu:1 -c 2", 2, 40, 0.3, 2, follows="train"),
    Habit(4, "tune", "-p gpu --gres gpu:2 -c 4", 5, 130, 0.4, 9),
    Habit(4, "prepare", "-c 8", 4, 70, 0.5, 6),
    Habit(5, "infer", "-p gpu --gres gpu:l40s:1 -c 2", 6, 80, 0.7, 10),
    Habit(5, "notebook", "-q quick -p gpu --gres gpu:1", 3, 70, 0.6, 5),
    Habit(5, "sweep", "-p gpu --gres gpu:1 -c 2 -a 1-3", 3, 70, 0.2, 2),
    Habit(6, "align", "-c 4 -a 1-6%3", 4, 70, 0.3, 2),
    Habit(6, "assemble", "-c 6 --mem 48G", 12, 190, 0.5, 5),
    Habit(7, "annotate", "-c 2", 15, 110, 0.8, 20),
    Habit(7, "call", "-c 8 --mem 24G", 3, 125, 0.15, 8),
)


class Arrival(NamedTuple):
    after: float
    """Seconds from the start of the run."""
    habit: Habit
    seconds: int
    """How long it would run if nothing cut it short."""
    cancelled_after: float | None
    """Seconds from its submission."""


def arrivals(seed: int, mean_gap: float) -> Iterator[Arrival]:
    """An endless, steady stream. The habits are the same for every seed."""
    random, after = Random(seed), 0.0
    while True:
        after += _LEAST_GAP + random.expovariate(1 / (mean_gap - _LEAST_GAP))
        habit = random.choices(HABITS, [each.frequency for each in HABITS])[0]
        seconds = habit.median_seconds * random.lognormvariate(0, habit.spread)
        if (luck := random.random()) < _TIME_OUTS:
            seconds = 2 * 60 * habit.minutes
        elif luck < _TIME_OUTS + _CRASHES:
            seconds = random.uniform(2, 15)
        cancelled = random.uniform(20, 240) if random.random() < _CANCELLATIONS else None
        yield Arrival(after, habit, round(seconds), cancelled)
