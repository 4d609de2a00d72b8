"""The time that this process spends in MPI."""

from collections.abc import Callable
from functools import cache, wraps
from inspect import getattr_static
from time import perf_counter
from typing import Any, TypeVar, cast

from mpi4py import MPI

_T = TypeVar("_T")


class Stopwatch:
    """Adds up the time spent inside `with`, which may be nested."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._depth = 0
        self._since = 0.0

    def __enter__(self) -> None:
        if not self._depth:
            self._since = perf_counter()
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if not self._depth:
            self.seconds += perf_counter() - self._since


IN_MPI = Stopwatch()


def timed(handle: _T) -> _T:
    """The same communicator or request, with its methods timed, and those of what they return."""
    if not isinstance(handle, MPI.Comm | MPI.Request) or hasattr(handle, "_is_timed"):
        return handle
    base: type = type(handle)
    return cast(_T, _timed_class(base)(handle))


@cache
def _timed_class(base: type) -> type:
    members = {name: getattr_static(base, name) for name in dir(base) if not name.startswith("_")}
    methods = {
        name: _timed_method(member)
        for name, member in members.items()
        if callable(member) and not isinstance(member, classmethod | staticmethod)
    }
    return type(base.__name__, (base,), methods | {"_is_timed": True})


def _timed_method(method: Callable[..., object]) -> Callable[..., object]:
    @wraps(method)
    def call(*arguments: Any, **options: Any) -> object:
        with IN_MPI:
            return timed(method(*arguments, **options))

    return call
