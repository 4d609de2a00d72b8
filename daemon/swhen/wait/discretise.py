"""Fayyad and Irani's (1993) discretisation, for two classes.

An attribute is cut where that tells most about the class, and each side again, for as long as a
cut saves more bits than it takes to describe (the minimum description length principle).
"""

import math

import numpy as np
from numpy.typing import NDArray

from swhen.wait.samples import Floats

MAX_CANDIDATES = 1023


def candidate_cuts(values: Floats) -> Floats:
    """Midpoints between distinct values; if those are many, the ones at equally spaced ranks."""
    distinct, counts = np.unique(values, return_counts=True)
    gaps = np.arange(len(distinct) - 1)
    if len(gaps) > MAX_CANDIDATES:
        ranks = np.linspace(0, len(values), MAX_CANDIDATES + 2)[1:-1]
        gaps = np.unique(np.searchsorted(np.cumsum(counts), ranks).clip(max=gaps[-1]))
    return (distinct[gaps] + distinct[gaps + 1]) / 2


def choose_cuts(counts: NDArray[np.int64]) -> list[int]:
    """Given each cell's count of the two classes, the cells after which to cut, in order."""
    below = np.vstack([[0, 0], np.cumsum(counts, axis=0)]).astype(float)
    cuts, spans = [], [(0, len(counts))]
    while spans:
        first, last = spans.pop()
        whole = below[last] - below[first]
        if last - first < 2 or not whole.all():
            continue
        left = below[first + 1 : last] - below[first]
        best = int(np.argmin(_bits(left) + _bits(whole - left)))
        if _pays(left[best], whole - left[best]):
            cuts.append(first + best)
            spans += [(first, first + best + 1), (first + best + 1, last)]
    return sorted(cuts)


def _bits(counts: Floats) -> Floats:
    """What it takes to write down the classes of sets with these counts: size times entropy."""

    def n_log_n(n: Floats) -> Floats:
        return n * np.log2(np.maximum(n, 1))

    early, late = counts[..., 0], counts[..., 1]
    return n_log_n(early + late) - n_log_n(early) - n_log_n(late)


def _pays(left: Floats, right: Floats) -> bool:
    sets = np.array([left + right, left, right])
    sizes, bits = sets.sum(axis=1), _bits(sets)
    if not sizes.all():
        return False
    whole, *halves = np.count_nonzero(sets, axis=1) * bits / sizes
    description = math.log2(sizes[0] - 1) + math.log2(3**2 - 2) - whole + sum(halves)
    return bool(bits[0] - bits[1] - bits[2] > description)
