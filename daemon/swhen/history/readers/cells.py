"""Numbers and durations as tables spell them, respelt as sacct would.

What is not recognised passes unchanged, for `sacct_fields` to accept or refuse.
"""

import math
import re

from swhen.history.readers.log import NO_VALUE
from swhen.jobs.units import DAY, HOUR, MINUTE, format_duration, parse_duration

MISSING = frozenset(
    {"", "-", "-1", "-1.0", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null", "\\n"}
)
"""In lower case."""
SECONDS_IN = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["min", "mins", "minute", "minutes"], MINUTE),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], HOUR),
    **dict.fromkeys(["d", "day", "days"], DAY),
}
MEGABYTES_IN = {"kb": 2**-10, "mb": 1, "mib": 1, "gb": 2**10, "gib": 2**10, "bytes": 2**-20}

_PLAIN = re.compile(r"\d{1,20}(?:[.,]\d{1,20})?(?:[eE][+-]?\d\d?)?", re.ASCII)
_GROUPED = re.compile(r"([1-9]\d{0,2}([., '\xa0\u202f])\d{3}(?:\2\d{3}){0,5})(?:[.,](\d{1,20}))?")
_DAYS_AND_CLOCK = re.compile(r"(?:(\d+) days?,? )?(\d+:\d\d:\d\d)(?:\.\d+)?", re.ASCII)
_ISO_DURATION = re.compile(r"P(?:(\d+)D)?T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)(?:\.\d+)?S)?", re.ASCII)
_TWO_PARTS = re.compile(r"\d+:\d\d", re.ASCII)
_WITH_UNIT = re.compile(r"([\d.,]+) ?([a-z]+)", re.ASCII)
_FRACTION_OR_GROUPING = re.compile(r"[.,]0+$|[., '\xa0\u202f](?=\d{3})")


def is_no_value(text: str) -> bool:
    return _FRACTION_OR_GROUPING.sub("", text) in map(str, NO_VALUE)


def parse_number(text: str, has_points: bool) -> float | None:
    """`has_points` says that the decimal sign is known to be a point, as where commas delimit."""
    if grouped := _GROUPED.fullmatch(text):
        digits, sign, fraction = grouped.groups()
        could_be_decimal = sign in ".," and digits.count(sign) == 1 and not fraction
        if could_be_decimal and not has_points:
            whole = text.replace(sign, "")
            raise ValueError(f"{text!r} could be {whole} or a fraction: save it without separators")
        if not could_be_decimal or sign == ",":
            return float(f"{digits.replace(sign, '')}.{fraction or 0}")
    return float(text.replace(",", ".")) if _PLAIN.fullmatch(text) else None


def as_count(text: str, has_points: bool) -> str:
    if (number := parse_number(text, has_points)) is None:
        return text
    if not number.is_integer():
        raise ValueError(f"a count must be a whole number, not {text!r}")
    return str(int(number))


def as_size(text: str, has_points: bool, megabytes_each: float) -> str:
    number = parse_number(text, has_points)
    return text.replace(" ", "") if number is None else str(math.ceil(number * megabytes_each))


def as_duration(text: str, has_points: bool, seconds_each: float, is_slurms: bool) -> str:
    if not is_slurms and _TWO_PARTS.fullmatch(text):
        raise ValueError(f"{text!r} could be H:MIN or MIN:SEC: save it as H:MIN:SEC")
    if text.lower() in ("inf", "infinity"):
        return ""
    if clock := _DAYS_AND_CLOCK.fullmatch(text):
        return f"{clock[1]}-{clock[2]}" if clock[1] else clock[2]
    if iso := _ISO_DURATION.fullmatch(text):
        return "{}-{}:{}:{}".format(*iso.groups("0"))
    number = text
    if (spelt := _WITH_UNIT.fullmatch(text)) and spelt[2] in SECONDS_IN:
        number, seconds_each = spelt[1], SECONDS_IN[spelt[2]]
    if (amount := parse_number(number, has_points)) is not None:
        return format_duration(round(amount * seconds_each))
    try:
        parse_duration(text)
    except ValueError:
        raise ValueError(f"a duration must be a number or like 1-02:03:04, not {text!r}") from None
    return text
