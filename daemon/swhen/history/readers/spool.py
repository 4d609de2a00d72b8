"""A list on disk, for the few questions that only the rest of a long log can answer."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

_Item = TypeVar("_Item")
_BATCH = 200


def spooled(items: Iterable[_Item]) -> Iterator[_Item]:
    """The same items, all of which have been taken by the time this returns."""

    def through_a_file() -> Iterator[list[_Item]]:
        rest = iter(items)
        with tempfile.TemporaryFile() as file:
            while batch := list(islice(rest, _BATCH)):
                pickle.dump(batch, file)
            size = file.tell()
            file.seek(0)
            yield []
            while file.tell() < size:
                yield pickle.load(file)

    batches = through_a_file()
    next(batches)
    return chain.from_iterable(batches)
