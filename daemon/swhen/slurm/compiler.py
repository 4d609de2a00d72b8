"""Building the C that ships with the package, for the Slurm on this machine."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from swhen.jobs.errors import SwhenError

PLUGIN_SOURCE = Path(__file__).with_name("job_submit_swhen.c")
PLUGIN_NAME = "job_submit_swhen.so"


def build_plugin(folder: Path, slurm_prefix: Path | None = None) -> Path:
    """Compile the job_submit plugin into `folder`, against the headers under `slurm_prefix`."""
    include = (slurm_prefix or _installed_prefix()) / "include"
    if not (include / "slurm/slurm.h").is_file():
        raise SwhenError(
            f"Slurm's headers are not in {include}: install libslurm-dev or slurm-devel,"
            " or name Slurm's prefix with --slurm-prefix"
        )
    return build_library(PLUGIN_SOURCE, folder / PLUGIN_NAME, ["-pthread", f"-I{include}"])


def build_library(source: Path, target: Path, flags: Sequence[str] = ()) -> Path:
    """Honours CC and CFLAGS. The target is replaced, never rewritten: it may be loaded."""
    compiler = shlex.split(os.environ.get("CC") or "cc")
    if not shutil.which(compiler[0]):
        raise SwhenError(f"there is no C compiler {compiler[0]!r}: install one, or name it in CC")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    command = [*compiler, "-shared", "-fPIC", "-O2", "-Wall", "-Wextra"]
    command += [*shlex.split(os.environ.get("CFLAGS", "")), "-o", str(draft), str(source), *flags]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise SwhenError(f"cannot build {target}:\n{result.stderr.strip()}")
    draft.chmod(0o644)
    return draft.replace(target)


def _installed_prefix() -> Path:
    scontrol = shutil.which("scontrol")
    return Path(scontrol).resolve().parent.parent if scontrol else Path("/usr")
