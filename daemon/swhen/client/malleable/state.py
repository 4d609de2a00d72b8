"""What a program may give as its state. It is checked at the start, not hours later in a resize."""

import contextlib
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from mpi4py import MPI

from swhen.client.malleable.handover import Array, Handover, differs_between_ranks

State = Array | Callable[[Handover], object]
"""This rank's block of an array, a value that all ranks share, or a function that moves more."""

_IN_PLACE = "since a resize fills it in place"


def check_state(
    comm: MPI.Intracomm, state: Sequence[Any], begun_with: Sequence[Any] | None = None
) -> None:
    """Collective: if one rank finds a fault, all raise TypeError, and none is left waiting."""
    faults = [(number, _fault(item)) for number, item in enumerate(state, 1)]
    own = [f"item {number} of the state must {fault}" for number, fault in faults if fault]
    kinds = tuple(map(callable, state))
    is_plain = begun_with is not None and not any(map(callable, [*state, *begun_with]))
    if begun_with is not None and is_plain and len(state) != len(begun_with):
        own.append(
            f"sync must be given as many arrays as begin: {len(begun_with)}, not {len(state)}"
        )
    found = comm.allgather((own[:1], kinds))
    for rank, (their_faults, their_kinds) in enumerate(found):
        if their_faults:
            raise TypeError(their_faults[0])
        if their_kinds != found[0][1]:
            raise TypeError(
                f"all ranks must give the same items of state, but ranks 0 and {rank} do not:"
                " a rank with no rows gives an empty array"
            )
    for number, item in enumerate(state, 1):
        if not callable(item) and differs_between_ranks(comm, np.asarray(item)):
            raise TypeError(
                f"item {number} of the state must be the same on all ranks,"
                " since an array of no dimensions is a shared value"
            )


def _fault(item: Any) -> str:
    if callable(item):
        return "" if _takes_one_argument(item) else "take one argument, the Handover"
    kind = type(item).__name__
    if not (hasattr(item, "__array__") and hasattr(item, "__setitem__")):
        hint = ". Keep a number in np.array(number)" if np.isscalar(item) else ""
        return f"be a NumPy array or a function, not of type {kind}, {_IN_PLACE}{hint}"
    if isinstance(item, np.ma.MaskedArray):
        return "not be masked, since a resize would lose the mask. Give its data and its mask"
    try:
        array = np.asarray(item)
    except (TypeError, ValueError, RuntimeError):
        return f"be in this host's memory, {_IN_PLACE}. Move a {kind} with a function"
    if array.dtype.hasobject or (isinstance(item, np.ndarray) and not item.flags.writeable):
        return f"be writeable, and hold no Python objects, {_IN_PLACE}"
    return ""


def _takes_one_argument(function: Callable[..., object]) -> bool:
    try:
        with contextlib.suppress(ValueError):  # Compiled functions may have no signature.
            inspect.signature(function).bind(None)
    except TypeError:
        return False
    return True
