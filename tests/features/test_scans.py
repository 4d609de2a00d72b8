"""The native scans of the queue, against their definitions."""

import random
from array import array

import numpy as np
import pytest

from swhen.features import _scans

SIZES = [0, 1, 127, 128, 129, 1000]


def table(rows, *ranges):
    seeded = random.Random(rows)
    columns = (array("d", (seeded.randrange(each) for _ in range(rows + 3))) for each in ranges)
    columns = tuple(columns)
    return columns, list(zip(*columns, strict=True))[:rows]


@pytest.mark.parametrize("rows", SIZES)
@pytest.mark.parametrize("kinds", [1, 3])
def test_backlog(rows, kinds):
    columns, jobs = table(rows, 10**9, *[kinds] * 4)
    it = kinds // 2
    groups = [
        lambda kind, user, width, limit: kind == it,
        lambda kind, user, width, limit: kind == it and width <= it,
        lambda kind, user, width, limit: kind == it and width <= it and limit <= it,
        lambda kind, user, width, limit: kind == it and width >= it and limit >= it,
        lambda kind, user, width, limit: user == it,
        lambda *traits: traits == (it,) * 4,
    ]
    times = [[queued for queued, *traits in jobs if is_in(*traits)] for is_in in groups]
    expected = [(len(t), t[0], t[len(t) // 2], t[-1]) if t else (0, 0, 0, 0) for t in times]
    assert _scans.backlog(columns, rows, (it,) * 4) == expected


@pytest.mark.parametrize("rows", SIZES)
@pytest.mark.parametrize("free", [6, 100])
def test_demand(rows, free):
    columns, _ = table(rows, 100, 3, 10, 4, 500, 500, 200)
    since, placement, amount, user, limit, guess, expires = (np.array(c)[:rows] for c in columns)
    overlaps = np.array([1, 0.5, 0])
    asked = amount * overlaps[placement.astype(int)]
    runs = limit, np.where(expires > 100, guess, limit)
    assert _scans.demand(columns, rows, overlaps, 100, 70, free, 4, 2) == (
        asked.sum(),
        asked[since >= 70].sum(),
        next(iter([*asked[asked > free], *asked]), 0),
        (user == 2).sum(),
        tuple((asked @ each, asked * (asked <= 4) @ each) for each in runs),
    )


@pytest.mark.parametrize("rows", SIZES)
@pytest.mark.parametrize("span", [2, 500])
def test_supply(rows, span):
    columns, _ = table(rows, span, 3, 10, 4, 2 * span, 2 * span, 2 * span)
    since, placement, amount, user, limit, guess, expires = (np.array(c)[:rows] for c in columns)
    overlaps, elapsed = np.array([1, 0.5, 0]), span - since
    held = amount * overlaps[placement.astype(int)]
    by_limits = np.maximum(limit - elapsed, 1)
    guessed = np.maximum(np.where(expires > span, guess, limit) - elapsed, elapsed / 2)
    by_guesses = np.minimum(guessed, by_limits)
    lacks = 0, 0.5, held.sum() / 2, held.sum() + 1

    def waits(left):
        freed = {time: held[left <= time].sum() for time in sorted({0, *left})}
        return tuple(next(t for t in freed if freed[t] >= min(n, held.sum())) for n in lacks)

    own = sorted(by_guesses[user == 2])
    assert _scans.supply(columns, rows, overlaps, span, lacks, 2, 77) == (
        len(own),
        own[77 % len(own)] if own else 0,
        tuple((held @ left, waits(left)) for left in (by_limits, by_guesses)),
    )


def test_what_would_be_read_out_of_bounds_is_refused():
    two = array("d", [0, 5])
    for columns, rows in ((two,) * 5, 3), ((two,) * 5, -1), ((array("f", [0, 0]),) * 5, 1):
        with pytest.raises(ValueError, match="doubles or more"):
            _scans.backlog(columns, rows, (0,) * 4)
    with pytest.raises(ValueError, match="must be 5 columns"):
        _scans.backlog((two,) * 9, 1, (0,) * 4)
    with pytest.raises(IndexError, match="row 1"):
        _scans.demand((two,) * 7, 2, np.ones(5), *[0] * 5)
    two.append(1)  # Which would raise if a buffer were still held.
