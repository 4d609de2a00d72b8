"""Running Slurm's commands so that their output is the same for everyone."""

import os
import secrets
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence

from swhen.jobs.errors import SwhenError

_STYLE_VARIABLES = ("SQUEUE_", "SINFO_", "SACCT_", "SCONTROL_")

calls: Counter[str] = Counter()
"""How often Slurm has been asked, by command."""


class SlurmError(SwhenError):
    """Slurm could not be asked, or gave no usable answer."""


def run(command: Sequence[str], timeout: float, time_format: str = "%s", proof: str = "") -> str:
    """Output that has the `proof` in it is taken whatever the exit status."""
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(_STYLE_VARIABLES)
    } | {"SLURM_TIME_FORMAT": time_format, "SLURM_BITSTR_LEN": "0", "TZ": "UTC"}
    calls[command[0]] += 1
    try:
        result = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout
        )
    except OSError as error:
        raise SlurmError(f"cannot run {command[0]}: {error.strerror}") from error
    except subprocess.TimeoutExpired:
        raise SlurmError(f"{command[0]} gave no answer in {timeout:g} s") from None
    if result.returncode and not (proof and proof.encode() in result.stdout + result.stderr):
        complaint = (result.stderr or result.stdout).decode(errors="replace").strip()
        raise SlurmError(f"{command[0]} failed: {complaint.rpartition(chr(10))[2]}")
    return result.stdout.decode(errors="backslashreplace")


def new_terminator() -> str:
    """Slurm escapes nothing, so fields end in a word that no job's name can be made to hold."""
    return f"~{secrets.token_hex(5)}~"


def split_table(output: str, terminator: str, columns: Sequence[str]) -> Iterator[dict[str, str]]:
    """Rows by lower-case column name, from output in which every field ends in `terminator`."""
    *values, rest = output.split(terminator)
    if rest.strip() or len(values) % len(columns):
        raise SlurmError(f"a table must have rows of {len(columns)} fields: {output[:80]!r}")
    names = [column.lower() for column in columns]
    for first in range(0, len(values), len(names)):
        yield dict(zip(names, map(str.strip, values[first : first + len(names)]), strict=True))
