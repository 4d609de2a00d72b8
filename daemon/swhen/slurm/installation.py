"""Where Slurm is on this machine, which version it is, and what its slurm.conf says.

All of it is read from the disk. That is what the next slurmctld will see, and it needs none to run.
"""

import glob
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from swhen.jobs.errors import SwhenError
from swhen.slurm.command import SlurmError, run

_TIMEOUT = 30
_MAX_INCLUDE_DEPTH = 16


class Version(NamedTuple):
    major: int
    minor: int
    micro: int

    @property
    def number(self) -> int:
        return self.major << 16 | self.minor << 8 | self.micro

    def __str__(self) -> str:
        return f"{self.major}.{self.minor:02}.{self.micro}"


def installed_prefix() -> Path:
    scontrol = shutil.which("scontrol")
    return Path(scontrol).resolve().parent.parent if scontrol else Path("/usr")


def headers_version(prefix: Path) -> Version:
    headers = prefix / "include/slurm"
    for header in filter(Path.is_file, (headers / "slurm_version.h", headers / "slurm.h")):
        text = header.read_text(errors="replace")
        if found := re.search(r"^#define\s+SLURM_VERSION_NUMBER\s+0x([\da-fA-F]{6})", text, re.M):
            return Version(*bytes.fromhex(found[1]))
    raise SwhenError(
        f"Slurm's headers are not in {headers.parent}: install libslurm-dev or slurm-devel,"
        " or name Slurm's prefix with --slurm-prefix"
    )


def controller_version(prefix: Path) -> Version | None:
    """None if no slurmctld is installed under `prefix`."""
    program = prefix / "sbin/slurmctld"
    if not program.is_file():
        return None
    said = run([str(program), "-V"], _TIMEOUT)
    if not (found := re.search(r"(\d+)\.(\d+)\.(\d+)", said)):
        raise SlurmError(f"{program} -V must give a version, not {said.strip()!r}")
    return Version(*map(int, found.groups()))


def own_plugin_folder(prefix: Path) -> Path:
    """Where Slurm keeps the plugins that come with it."""
    for pattern in ("lib/*/slurm-wlm", "lib*/slurm", "lib/*/slurm"):
        for plugin in prefix.glob(f"{pattern}/auth_*.so"):
            return plugin.parent
    raise SwhenError(f"Slurm's plugins are not under {prefix}")


def plugin_folders(prefix: Path, conf: Path | None = None) -> list[Path]:
    """Where slurmctld looks for a plugin, in order."""
    path = conf or conf_path(prefix)
    if path and (named := read_conf(path).get("plugindir")):
        return [Path(folder) for folder in named.split(":") if folder]
    return [own_plugin_folder(prefix)]


def conf_path(prefix: Path) -> Path | None:
    if named := os.environ.get("SLURM_CONF"):
        return Path(named)
    places = (prefix / "etc", Path("/etc/slurm"), Path("/run/slurm/conf"))
    return next(filter(Path.is_file, (place / "slurm.conf" for place in places)), None)


def read_conf(path: Path) -> dict[str, str]:
    """The settings by lower-case name, with those of included files. The last of a name counts."""
    try:
        return dict(_settings(path, path.parent, _MAX_INCLUDE_DEPTH))
    except OSError as error:
        raise SwhenError(f"cannot read {error.filename}: {error.strerror}") from error


def _settings(path: Path, home: Path, depth: int) -> Iterator[tuple[str, str]]:
    if depth == 0:
        raise SwhenError(f"{path} includes itself")
    text = re.sub(r"(?<!\\)#.*", "", path.read_text(errors="replace"))
    for line in re.sub(r"\\\s*\n", "", text).splitlines():
        if included := re.fullmatch(r"\s*include\s+(\S+)\s*", line, re.I):
            pattern = str(home / included[1].replace("%c", "*"))  # %c is the cluster's name.
            for name in sorted(glob.glob(pattern)) or [pattern]:  # noqa: PTH207
                yield from _settings(Path(name), home, depth - 1)
        for name, value in re.findall(r'(\w+)\s*=\s*("[^"]*"|\S*)', line):
            yield name.lower(), value.strip('"')
