"""Finding out which MPI a program uses, and that MPI's own mpiexec."""

import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from enum import Enum
from pathlib import Path
from typing import NamedTuple

_TIMEOUT = 60
_LIBRARY = re.compile(r"/\S*/libmpi(?:ch|_abi)?\.so[.\d]*")
_LOAD_MPI4PY = (
    "import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI;"
    " print(open('/proc/self/maps').read())"
)


class Family(Enum):
    MPICH = "MPICH"
    """And those that share its launcher, Hydra."""
    OPEN_MPI = "Open MPI"


class Mpiexec(NamedTuple):
    path: str
    family: Family
    version: str

    def __str__(self) -> str:
        return f"{self.family.value} {self.version}"

    @property
    def major(self) -> int:
        return int(self.version.partition(".")[0])


def identify(command: str) -> Mpiexec | None:
    """None unless it is the mpiexec of MPICH or Open MPI."""
    if not (path := shutil.which(command)):
        return None
    said = _output(path, "--version")
    if found := re.search(r"HYDRA build details:\s+Version:\s+(\d\S*)", said):
        return Mpiexec(path, Family.MPICH, found[1])
    if found := re.search(r"\((?:Open MPI|OpenRTE)\) (\d\S*)", said):
        return Mpiexec(path, Family.OPEN_MPI, found[1])
    return None


def mpiexec_of(program: Sequence[str]) -> Mpiexec | None:
    """The one beside the MPI library that the program loads. None if that cannot be told."""
    if not (library := _library_of(program)):
        return None
    is_open_mpi = re.search(r"libmpi\.so\.[2-9]0\b", library.name)
    family = Family.OPEN_MPI if is_open_mpi else Family.MPICH
    found = (identify(str(path)) for path in _beside(library, family))
    return next((each for each in found if each and each.family is family), None)


def _library_of(program: Sequence[str]) -> Path | None:
    if not (path := shutil.which(program[0])):
        return None
    if re.fullmatch(r"python[\d.]*", Path(path).name):
        loaded = _output(path, "-c", _LOAD_MPI4PY)
    else:
        loaded = _output("ldd", path)
    found = _LIBRARY.search(loaded)
    return Path(found[0]).resolve() if found else None


def _beside(library: Path, family: Family) -> Iterator[Path]:
    """Debian keeps several MPIs under one prefix, and its libraries a level deeper."""
    suffix = ".openmpi" if family is Family.OPEN_MPI else ".mpich"
    for prefix in library.parents[1:3]:
        yield from (prefix / "bin" / name for name in (f"mpiexec{suffix}", "mpiexec"))


def _output(*command: str) -> str:
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT
        ).stdout.decode(errors="replace")
    except (OSError, subprocess.TimeoutExpired):
        return ""
