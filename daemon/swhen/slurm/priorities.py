"""Pending jobs' priorities from sprio, and the weights that slurm.conf gives their factors."""

import re
from collections.abc import Mapping
from pathlib import Path

from swhen.jobs.associations import PriorityWeights
from swhen.jobs.priority import Priority
from swhen.jobs.units import parse_duration, parse_tres
from swhen.slurm.command import SlurmError, run

_FORMAT = "%i|%Y|%A|%B|%F|%J|%P|%Q|%S|%N|%T|%r"
_UNDER_BASIC = "Only 'priority/multifactor' is supported"
_NO_NORMAL_ALL = {"NO_NORMAL_ASSOC", "NO_NORMAL_PART", "NO_NORMAL_QOS", "NO_NORMAL_TRES"}
_SHOWS_EACH_FLAG = (25, 11)
"""Before it, scontrol shows NO_NORMAL_ALL if any one of the four is set."""


def read_priorities(timeout: float) -> dict[tuple[int, str], Priority]:
    """By raw job id and partition. Empty under priority/basic.

    sprio leaves out jobs that are held, or that wait for a dependency or a begin time."""
    try:
        output = run(["sprio", "--local", "--noheader", f"--format={_FORMAT}"], timeout)
    except SlurmError as error:
        if _UNDER_BASIC in str(error):
            return {}
        raise
    return parse_priorities(output)


def parse_priorities(output: str) -> dict[tuple[int, str], Priority]:
    """A job that names several QOS has a row for each, of which the highest is kept."""
    priorities: dict[tuple[int, str], Priority] = {}
    for line in output.splitlines():
        try:
            *numbers, by_tres, partition = line.split("|", 11)
            job, total, age, association, share, size, part, qos, site, nice = map(int, numbers)
            tres = sum(map(int, parse_tres(by_tres).values())) if by_tres else 0
        except ValueError:
            raise SlurmError(f"sprio's output is not as expected: {line[:80]!r}") from None
        key = job, partition.strip()
        if key not in priorities or priorities[key].total < total:
            priorities[key] = Priority(
                total, age, association, share, size, part, qos, tres, site, -nice
            )
    return priorities


def parse_weights(config: Mapping[str, str]) -> PriorityWeights | None:
    """From `scontrol show config`. None under priority/basic."""
    if config.get("PriorityType") != "priority/multifactor":
        return None
    flags = set(config.get("PriorityFlags", "").split(",")) - {"", "(null)"}
    if "NO_NORMAL_ALL" in flags and version_of(config) < _SHOWS_EACH_FLAG:
        flags = flags - {"NO_NORMAL_ALL"} | _written_flags(config.get("SLURM_CONF", ""))
    factors = ("Age", "Assoc", "FairShare", "JobSize", "Partition", "QOS")
    age, association, share, size, partition, qos = (
        int(config[f"PriorityWeight{factor}"]) for factor in factors
    )
    by_tres = parse_tres(config.get("PriorityWeightTRES", ""))
    return PriorityWeights(
        age,
        association,
        share,
        size,
        partition,
        qos,
        tuple((name.strip().lower(), _tres_weight(name, text)) for name, text in by_tres.items()),
        parse_duration(config["PriorityMaxAge"]) or 0,
        parse_duration(config["PriorityCalcPeriod"]) or 0,
        config["PriorityFavorSmall"].lower() == "yes",
        frozenset(flags | _NO_NORMAL_ALL if "NO_NORMAL_ALL" in flags else flags),
    )


def version_of(config: Mapping[str, str]) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", config["SLURM_VERSION"])[:2]))


def _written_flags(path: str) -> set[str]:
    """The NO_NORMAL flags in slurm.conf itself, or all of them if it does not tell."""
    try:
        text = Path(path).read_text(errors="replace").upper()
    except OSError:
        text = ""
    lines = re.findall(r"^[^#\n]*\bPRIORITYFLAGS\s*=([^#\n]*)", text, re.MULTILINE)
    return set(re.findall(r"NO_NORMAL_\w+", "".join(lines[-1:]))) or {"NO_NORMAL_ALL"}


def _tres_weight(name: str, text: str) -> float:
    """`mem=2G` is 2 for a gigabyte, and memory is counted in megabytes."""
    number, unit = text[:-1], text[-1:]
    if not unit.isalpha():
        return float(text)
    in_megabytes = name.lower() == "mem" or name.lower().startswith("bb/")
    return float(number) / 1024.0 ** ("KMGTP".index(unit.upper()) + (-1 if in_megabytes else 1))
