"""Reading Slurm's records one by one, so that a bad one costs only itself."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from swhen.jobs.left_out import Kind, omissions
from swhen.slurm.command import SlurmError

_Record = TypeVar("_Record")
_Read = TypeVar("_Read")
_FEW = 10


def read_each(
    kind: Kind,
    records: Iterable[_Record],
    read: Callable[[_Record], _Read],
    name_of: Callable[[_Record], object],
) -> list[_Read]:
    """Raises SlurmError if none can be read, since the cluster must not pass for empty. A few jobs
    or reservations are excepted: they may be all that it has."""
    results, failures = [], []
    for record in records:
        try:
            results.append(read(record))
        except SlurmError:
            raise
        except Exception as error:
            failures.append((name_of(record), error))
    if not results and len(failures) > (_FEW if kind in ("job", "reservation") else 0):
        raise SlurmError(f"Slurm's output is not as expected for any {kind}: {failures[0][1]!r}")
    for name, failure in failures:
        omissions.add(kind, name, "read", failure)
    return results
