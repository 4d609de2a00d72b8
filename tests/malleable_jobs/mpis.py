"""PyPI's MPICH, whose worlds can connect; Debian's, which has Fortran; and Open MPI."""

import os
import shutil
import subprocess
from pathlib import Path

from real_slurm import require
from support import BIN, ROOT

PROGRAMS = Path(__file__).with_name("programs")
EXAMPLES = ROOT / "examples"
STRICT = ["-Wall", "-Wextra", "-Werror"]


def open_mpi():
    """The variables with which mpi4py loads it: Debian's, or the one under SWHEN_OPEN_MPI."""
    if prefix := os.environ.get("SWHEN_OPEN_MPI"):
        return [f"MPI4PY_LIBMPI={prefix}/lib/libmpi.so.40"]
    require(shutil.which("mpiexec.openmpi"), "openmpi-bin")
    return ["MPI4PY_LIBMPI=libmpi.so.40"]


def build(source, folder, *flags):
    """A C program with PyPI's MPICH, or a Fortran one with Debian's. `flags` are the library's."""
    is_fortran = source.suffix == ".f90"
    mpicc, mpifort = "mpicc.mpich" if is_fortran else BIN / "mpicc", "mpifort.mpich"
    if is_fortran:
        require(shutil.which(mpifort) and shutil.which("gfortran"), "libmpich-dev and gfortran")
    settings = {
        "BUILD": folder / "build",
        "PREFIX": folder,
        "MPICC": mpicc,
        "MPIFC": mpifort,
        "CFLAGS": " ".join(["-O1", *STRICT, *flags]),
    }
    targets = ["fortran", "install"] if is_fortran else ["install"]
    make = ["make", "--silent", "-C", ROOT / "libswhen", *(f"{k}={v}" for k, v in settings.items())]
    subprocess.run([*make, *targets], check=True)
    program = folder / source.stem
    paths = [f"-I{folder}/include", f"-L{folder}/lib", "-lswhen"]
    compiler = [mpifort, "-Wall"] if is_fortran else [mpicc, *STRICT, *flags]
    subprocess.run([*compiler, "-O1", source, *paths, "-o", program], check=True)
    return program
