"""Counts of several resources in one integer, so that one subtraction checks them all."""

from collections.abc import Mapping

Resources = Mapping[str, int]


class Packing:
    """Gives each resource a field of bits, with a borrow bit above it.

    What is free carries the borrow bits and a demand does not. Taking too much of any resource
    clears its borrow bit, so a demand fits just when `(free - demand) & bits == bits`.
    """

    def __init__(self, capacity: Resources) -> None:
        self._capacity = dict(capacity)
        self._shifts: dict[str, int] = {}
        self.borrow_bits = 0
        for name, amount in capacity.items():
            self._shifts[name] = self.borrow_bits.bit_length()
            self.borrow_bits |= 1 << (self._shifts[name] + amount.bit_length())
        self.all_free = self.borrow_bits + self.pack(capacity)

    def pack(self, demand: Resources) -> int:
        packed = 0
        for name, amount in demand.items():
            if not 0 <= amount <= self._capacity.get(name, 0):
                raise ValueError(f"a task must fit in {self._capacity}, not need {dict(demand)}")
            packed += amount << self._shifts.get(name, 0)
        return packed
