"""Amounts as integer logarithms, so that a ratio is a difference and every feature fits 16 bits."""

from math import log2

STEPS_PER_DOUBLING = 64


def level(amount: int) -> int:
    """The logarithm of 1 + `amount`, in steps of about 1%. Below zero counts as zero."""
    return int(STEPS_PER_DOUBLING * log2(amount + 1)) if amount > 0 else 0
