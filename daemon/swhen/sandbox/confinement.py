"""Keeping the sandbox's processes, and MPI above all, on loopback and out of /dev/shm."""

import shlex
import shutil
from pathlib import Path

from swhen.slurm.compiler import build_library

MPI_ON_LOOPBACK = (
    *("FI_PROVIDER=tcp", "FI_TCP_IFACE=lo", "UCX_NET_DEVICES=lo", "HYDRA_IFACE=lo"),
    *("OMPI_MCA_pml=ob1", "OMPI_MCA_btl=tcp,self", "OMPI_MCA_btl_tcp_if_include=lo"),
    *("OMPI_MCA_oob_tcp_if_include=lo", "PRTE_MCA_prte_if_include=lo"),
    *("OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"),
    "OMPI_MCA_mpi_yield_when_idle=1",  # The nodes share their cores.
)


def confine(folder: Path) -> Path:
    """Returns the library to preload. Also writes `task-prolog`, and wrappers in `bin`."""
    here = Path(__file__).parent
    library = folder / "confinement.so"
    build_library(
        here / "loopback.c",
        library,
        [str(here / name) for name in ("shared_memory.c", "open_mpi.c")],
    )
    for name, mode in {"bin": 0o755, "shm": 0o1777}.items():
        (folder / name).mkdir()
        (folder / name).chmod(mode)

    preload = f"LD_PRELOAD=${{LD_PRELOAD:+$LD_PRELOAD:}}{shlex.quote(str(library))}"
    shared_memory = f"SWHEN_SHM={shlex.quote(str(folder))}/shm/$SLURMD_NODENAME-"
    exports = [f"echo export {each}" for each in (preload, shared_memory, *MPI_ON_LOOPBACK)]
    _write_script(folder / "task-prolog", *exports)
    # Snakemake drops Slurm's variables before it calls srun, which must find no other cluster.
    conf = f"SLURM_CONF={shlex.quote(str(folder / 'slurm.conf'))}"
    variables = " ".join([conf, preload, *MPI_ON_LOOPBACK])
    for name in ("srun", "salloc"):
        if program := shutil.which(name):
            _write_script(folder / "bin" / name, f'{variables} exec {shlex.quote(program)} "$@"')
    return library


def _write_script(path: Path, *lines: str) -> None:
    path.write_text("\n".join(["#!/bin/sh", *lines, ""]))
    path.chmod(0o755)
