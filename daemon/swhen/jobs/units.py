"""Durations, sizes and generic resources, as Slurm spells them."""

import math
import re

MINUTE, HOUR, DAY = 60, 3600, 86400

_NO_LIMIT = {"", "unlimited", "infinite", "-1", "partition_limit", "not_set", "none", "invalid"}
_DURATION = re.compile(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?", re.ASCII)
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?)([KMGTP]?)B?", re.ASCII | re.IGNORECASE)
_GPU = re.compile(r"(?:gres[:/])?gpu(?::(?!\d+$)([^:=]+))?(?:[:=](\d+))?", re.ASCII)


def parse_duration(text: str) -> int | None:
    """Seconds in any of sbatch's six time formats, or None for the words that mean no limit."""
    if text.lower() in _NO_LIMIT:
        return None
    match = _DURATION.fullmatch(text)
    if not match:
        raise ValueError(
            f"a time must be MIN, MIN:SEC, H:MIN:SEC, D-H, D-H:MIN or D-H:MIN:SEC, not {text!r}"
        )
    days, *clock = match.groups()
    parts = [int(part) for part in clock if part is not None]
    units = (HOUR, MINUTE, 1) if days or len(parts) == 3 else (MINUTE, 1)
    return int(days or 0) * DAY + sum(part * unit for part, unit in zip(parts, units, strict=False))


def format_duration(seconds: int) -> str:
    """A duration as sbatch takes it."""
    days, rest = divmod(seconds, DAY)
    clock = f"{rest // MINUTE % 60:02}:{rest % MINUTE:02}"
    return f"{days}-{rest // HOUR:02}:{clock}" if days else f"{rest // HOUR}:{clock}"


def parse_count(text: str) -> int:
    """A count, which sacct may shorten: `1.50K` is 1536."""
    if text.isascii() and text.isdigit():
        return int(text)
    return round(_parse_amount(text, "", "a count must be a number"))


def parse_megabytes(text: str) -> int:
    """An amount of memory such as `500` or `4G`."""
    return math.ceil(_parse_amount(text, "M", "memory must be a size such as 500M or 4G") / 2**20)


def _parse_amount(text: str, default_unit: str, rule: str) -> float:
    match = _AMOUNT.fullmatch(text)
    if not match:
        raise ValueError(f"{rule}, not {text!r}")
    unit = match[2].upper() or default_unit
    return float(match[1]) * 2.0 ** (10 * ("", *"KMGTP").index(unit))


def parse_tres(text: str) -> dict[str, str]:
    """The items of a list such as `cpu=4,mem=8G,gres/gpu=2`."""
    return dict(item.partition("=")[::2] for item in text.split(",") if "=" in item)


def parse_gpus(text: str) -> dict[str, int]:
    """GPUs by type in a GRES or TRES list; those of no stated type are under the empty name.

    TRES lists count the same GPUs twice (`gres/gpu=2,gres/gpu:a100=2`), and GRES lists do not.
    """
    if "gpu" not in text:
        return {}
    counts: dict[str, int] = {}
    for item in re.sub(r"\([^()]*\)", "", text).split(","):
        if match := _GPU.fullmatch(item):
            kind = match[1] or ""
            counts[kind] = counts.get(kind, 0) + int(match[2] or 1)
    if "gres/gpu=" in text:
        counts[""] = 2 * counts.get("", 0) - sum(counts.values())
    return {kind: count for kind, count in counts.items() if count > 0}


def count_gpus(text: str) -> tuple[int, str]:
    """How many GPUs a GRES or TRES list holds, and their type if they all have the same one."""
    counts = parse_gpus(text)
    return sum(counts.values()), next(iter(counts)) if len(counts) == 1 else ""
