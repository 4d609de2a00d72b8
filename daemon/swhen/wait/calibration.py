"""From scores to honest, rising odds."""

import math

import numpy as np

from swhen.wait.samples import Floats, Mask

_MAX_BINS = 100


def equal_frequency_bins(scores: Floats, happened: Mask) -> tuple[Floats, Floats]:
    """Zadrozny and Elkan's binning: the edges between bins of equally many scores, and how often
    the event happened in each. Equal scores share a bin, and no bin claims certainty."""
    bins = min(_MAX_BINS, max(1, math.isqrt(len(scores)) // 2))
    ranked = np.sort(scores)
    edges = np.unique(ranked[np.arange(1, bins) * len(scores) // bins])
    edges = edges[edges > ranked[0]]
    bin_of = np.searchsorted(edges, scores, side="right")
    return edges, (np.bincount(bin_of, happened) + 0.5) / (np.bincount(bin_of) + 1)


def rising(curves: Floats) -> Floats:
    """Each row made to never fall: midway between its running maximum from the left and its
    running minimum from the right. A row that does not fall is unchanged."""
    upper = np.maximum.accumulate(curves, axis=-1)
    lower = np.minimum.accumulate(curves[..., ::-1], axis=-1)[..., ::-1]
    midway: Floats = (upper + lower) / 2
    return midway
