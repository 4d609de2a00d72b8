"""Building the C that ships with the package, for the Slurm on this machine."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from swhen.jobs.errors import SwhenError
from swhen.slurm.installation import Version, headers_version, installed_prefix

PLUGIN_SOURCE = Path(__file__).with_name("job_submit_swhen.c")
LOADER_SOURCE = Path(__file__).with_name("loader.c")
PLUGIN_NAME = "job_submit_swhen.so"
"""What slurmctld loads: the loader, which in turn loads the build for slurmctld's version."""


def build_name(version: Version) -> str:
    return f"swhen-{version}.so"


def is_built(folder: Path, version: Version) -> bool:
    return (folder / PLUGIN_NAME).is_file() and (folder / build_name(version)).is_file()


def build_plugin(folder: Path, slurm_prefix: Path | None = None) -> Path:
    """Compile the plugin and its loader into `folder`, against the headers under `slurm_prefix`.

    Builds for other versions stay, so that Slurm can be rolled back. Returns the loader.
    """
    prefix = slurm_prefix or installed_prefix()
    version = headers_version(prefix)
    flags = ["-pthread", f"-I{prefix / 'include'}"]
    build_library(PLUGIN_SOURCE, folder / build_name(version), flags)
    flags = [f"-DBUILT_FOR={version.number:#x}", "-ldl"]
    return build_library(LOADER_SOURCE, folder / PLUGIN_NAME, flags)


def build_library(source: Path, target: Path, flags: Sequence[str] = ()) -> Path:
    """Honours CC and CFLAGS. The target is replaced, never rewritten: it may be loaded."""
    compiler = shlex.split(os.environ.get("CC") or "cc")
    if not shutil.which(compiler[0]):
        raise SwhenError(f"there is no C compiler {compiler[0]!r}: install one, or name it in CC")
    target.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(target.parent, os.W_OK):
        raise SwhenError(f"cannot write in {target.parent}: run this as root, or name a folder")
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    command = [*compiler, "-shared", "-fPIC", "-O2", "-Wall", "-Wextra"]
    command += [*shlex.split(os.environ.get("CFLAGS", "")), "-o", str(draft), str(source), *flags]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise SwhenError(f"cannot build {target}:\n{result.stderr.strip()}")
    draft.chmod(0o644)
    with draft.open("rb") as file:
        os.fsync(file.fileno())  # Half a plugin, after a power cut, would keep slurmctld down.
    return draft.replace(target)
