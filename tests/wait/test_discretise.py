import math
from collections import Counter

import numpy as np
import pytest

from swhen.wait.discretise import MAX_CANDIDATES, candidate_cuts, choose_cuts


def entropy(pairs):
    counts = Counter(label for _, label in pairs).values()
    return -sum(count / len(pairs) * math.log2(count / len(pairs)) for count in counts)


def textbook_cuts(pairs):
    """Fayyad and Irani's recursion on (value, class) pairs, with no care for speed."""
    values = sorted({value for value, _ in pairs})
    if len(values) < 2:
        return []

    def halves(cut):
        return [p for p in pairs if p[0] < cut], [p for p in pairs if p[0] > cut]

    def entropy_after(cut):
        return sum(len(half) * entropy(half) for half in halves(cut)) / len(pairs)

    cut = min(((values[i] + values[i + 1]) / 2 for i in range(len(values) - 1)), key=entropy_after)
    left, right = halves(cut)
    k, k1, k2 = (len({label for _, label in part}) for part in (pairs, left, right))
    delta = math.log2(3**k - 2) - k * entropy(pairs) + k1 * entropy(left) + k2 * entropy(right)
    if entropy(pairs) - entropy_after(cut) <= (math.log2(len(pairs) - 1) + delta) / len(pairs):
        return []
    return [*textbook_cuts(left), cut, *textbook_cuts(right)]


def our_cuts(values, labels):
    borders = candidate_cuts(values)
    counts = np.zeros((len(borders) + 1, 2), np.int64)
    np.add.at(counts, (borders.searchsorted(values), labels), 1)
    return borders[choose_cuts(counts)].tolist()


@pytest.mark.parametrize("seed", range(20))
def test_cuts_equal_the_textbooks(seed):
    random = np.random.default_rng(seed)
    values = random.integers(0, 40, 300).astype(float)
    labels = (random.random(300) < random.random(5)[values.astype(int) // 8]).astype(int)
    assert our_cuts(values, labels) == textbook_cuts(list(zip(values, labels, strict=True)))


def test_a_clean_band_is_cut_out_and_noise_is_left_whole():
    values = np.arange(300.0)
    assert our_cuts(values, (values // 100 == 1).astype(int)) == [99.5, 199.5]
    assert our_cuts(values, np.arange(300) % 2) == []


def test_many_values_are_thinned_to_equal_ranks():
    cuts = candidate_cuts(np.arange(10_240.0) ** 2)
    assert len(cuts) == MAX_CANDIDATES
    assert set(np.diff(np.sqrt(cuts).astype(int))) == {10}
