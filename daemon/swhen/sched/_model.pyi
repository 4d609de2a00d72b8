from typing import Any

from numpy.typing import NDArray

_Arrays = tuple[NDArray[Any], ...]

def roll_out(
    tables: _Arrays, run_times: NDArray[Any], phase: int, /
) -> tuple[int, bytes, bytes, bytes, bytes]: ...
def earliest(
    tables: _Arrays, timeline: _Arrays, job: _Arrays, mask: bytes, terms: tuple[int, ...], /
) -> tuple[int, bytes]: ...
