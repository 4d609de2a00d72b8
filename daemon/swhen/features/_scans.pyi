from array import array

import numpy as np
from numpy.typing import NDArray

def backlog(
    columns: tuple[array[float], ...], rows: int, traits: tuple[int, int, int, int], /
) -> list[tuple[int, float, float, float]]:
    """For each of `Backlog`'s groups: its size, and when its first, middle and last job queued.

    The columns are the time of queueing, and then the traits: class, user, width and limit.
    """

def demand(
    columns: tuple[array[float], ...],
    rows: int,
    overlaps: NDArray[np.float64],
    now: float,
    fresh_since: float,
    free: float,
    need: float,
    user: float,
    /,
) -> tuple[float, float, float, int, tuple[tuple[float, float], tuple[float, float]]]:
    """What the rows ask of a pool: in all, since `fresh_since`, and by the first that does not fit
    in `free`, or else the very first. Then how many are the user's. Then, by limits and by guesses,
    the work of them all and of those that ask for no more than `need`.

    The columns are since, placement, amount, user, limit, guess and expires.
    """

_Four = tuple[float, float, float, float]

def supply(
    columns: tuple[array[float], ...],
    rows: int,
    overlaps: NDArray[np.float64],
    now: float,
    lacks: _Four,
    user: float,
    own_ahead: int,
    /,
) -> tuple[int, float, tuple[tuple[float, _Four], tuple[float, _Four]]]:
    """How many running jobs are the user's, and when the one ends that lets in the job after
    `own_ahead`, in the first round. Then, by limits and by guesses, the work that is left, and how
    long until each of `lacks` has been given back to the pool, or else all of it.

    A job is guessed to go on for at least half as long as it has. The columns are `demand`'s.
    """

def groups(
    columns: tuple[array[float], ...],
    rows: int,
    overlaps: NDArray[np.float64],
    now: float,
    capacity: float,
    are_running: bool,
    /,
) -> bytes:
    """The rows that draw on a pool, as rows of `sched.pooled.Group` in order of their first job.
    Beyond 32, like jobs are merged, and keep their work. The columns are those of `demand`."""
