"""Points in time, as Slurm, databases and spreadsheets spell them.

dateutil is not used, since it fills in the parts that a time lacks and may swap day and month.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, tzinfo
from functools import lru_cache

MAX_TIME = 2**33
"""In the year 2242."""

_NO_TIME = {"", "unknown", "none", "n/a", "na", "nat", "nan", "null", "\\n", "-", "-1", "-1.0"}
_NEVER = {f"{code}{point}" for code in (2**32 - 2, 2**32 - 1) for point in ("", ".0")}
"""In slurmdbd's table, as when a job was held to the last."""
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-][\d:]+)?", re.ASCII)
_NUMBER = re.compile(r"(\d+)(?:[.,](\d+))?", re.ASCII)
_THOUSANDS = re.compile(r"\d{1,3},\d{3}", re.ASCII)
_CLOCK = re.compile(
    r"(?:T|[ ,_-]+)(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?(?: ?([AP])\.?M\b\.?)?"
    r" ?((?:UTC|GMT)?[+-]\d\d(?::?\d\d)?|[A-Z]{1,5}\b)?",
    re.ASCII | re.IGNORECASE,
)
_YEAR_LAST = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(?:\d{4}|\d\d)\b", re.ASCII)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*", re.IGNORECASE)
_SPREADSHEET_DAYS = range(30_000, 60_000)
_RULE = "must be a time like 2025-01-31T08:00:00 or Unix seconds"


class AmbiguousDateError(ValueError):
    """A date whose day and month could be swapped, which leaving rows out does not cure."""


def parse_time(
    text: str, zone: tzinfo | None, day_first: bool | None = None, not_before: int | None = None
) -> int | None:
    """Unix seconds, or None for the words that mean no time. ValueError gives the rule broken.

    Of a local time that comes twice as daylight saving ends, it is the first that keeps the order.
    """
    if text in _NEVER:
        return None
    if len(text) <= 10 and text.isascii() and text.isdigit():
        seconds = int(text)
    elif _ISO.fullmatch(text):
        seconds = _seconds(_parse_iso(text), zone, not_before)
    elif text.lower() in _NO_TIME:
        return None
    elif len(text) > 60 or _THOUSANDS.fullmatch(text):
        raise ValueError(_RULE)
    elif number := _NUMBER.fullmatch(text):
        seconds = _parse_number(int(number[1]), int(number[2] or 0))
    else:
        seconds = _seconds(_parse_spelt(text, zone, day_first), zone, not_before)
    if seconds >= MAX_TIME:
        raise ValueError(_RULE)
    return max(seconds, 0)


def is_local(text: str) -> bool:
    """Whether a time's meaning depends on the zone."""
    clock = _CLOCK.search(text[:60])
    return bool(clock and not clock[5])


def describe_zone(zone: tzinfo | None) -> str:
    here = f"this machine's zone ({datetime.now().astimezone().tzname()}): see --timezone"
    return f"local times are read in {zone or here}"


def has_open_order(text: str) -> bool:
    """Whether a date is of a form that some write with the day first, and some with the month."""
    match = _YEAR_LAST.match(text)
    return bool(match and match[2] != ".")


def shows_day_first(text: str) -> bool | None:
    """What such a date proves, if one of its numbers cannot be a month."""
    if (match := _YEAR_LAST.match(text)) and max(int(match[1]), int(match[3])) > 12:
        return int(match[1]) > 12
    return None


def _parse_iso(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(_RULE) from None


def _seconds(moment: datetime, zone: tzinfo | None, not_before: int | None) -> int:
    if moment.year < 1969 or moment.year > 2300:
        raise ValueError(_RULE)
    if moment.tzinfo is None and zone is not None:
        moment = moment.replace(tzinfo=zone)
    seconds = int(moment.timestamp())
    if not_before is not None and seconds < not_before:
        return max(seconds, int(moment.replace(fold=1).timestamp()))
    return seconds


def _parse_number(whole: int, fraction: int) -> int:
    """Seconds, or their thousandths, millionths or billionths: only one gives a year of ours."""
    if fraction and whole in _SPREADSHEET_DAYS:
        raise ValueError("must be saved as a date and time, and a spreadsheet's day count is none")
    for scale in (10**9, 10**6, 10**3):
        if whole >= scale * 10**8:
            return whole // scale
    return whole


def _parse_spelt(text: str, zone: tzinfo | None, day_first: bool | None) -> datetime:
    text = " ".join(text.split())
    if not (clock := _CLOCK.search(text)):
        raise ValueError(_RULE)
    hour, minute, second, half, named_zone = clock.groups()
    day = _parse_date(f"{text[: clock.start()]} {text[clock.end() :]}".strip(), day_first)
    if second is None:
        raise ValueError("must have its seconds, which spreadsheets drop unless told to show them")
    hours = int(hour) % 12 + 12 * (half.upper() == "P") if half else int(hour)
    try:
        moment = datetime.combine(day, time(hours, int(minute), int(second)))
    except ValueError:
        raise ValueError(_RULE) from None
    return _in_named_zone(moment, named_zone.upper(), zone) if named_zone else moment


def _in_named_zone(moment: datetime, name: str, zone: tzinfo | None) -> datetime:
    offset = name.removeprefix("UTC").removeprefix("GMT")
    if offset in ("", "Z"):
        return moment.replace(tzinfo=UTC)
    if offset[0] in "+-":
        return _parse_iso(moment.isoformat() + offset)
    for fold in (0, 1):
        seconds = _seconds(moment.replace(fold=fold), zone, None)
        if (local := datetime.fromtimestamp(seconds, UTC).astimezone(zone)).tzname() == name:
            return local
    raise ValueError(f"must be in the zone that --timezone names, since {name} could mean several")


@lru_cache(maxsize=4096)
def _parse_date(text: str, day_first: bool | None) -> date:
    forms = ["%Y %m %d", "%Y %b %d", "%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y", "%d %b %y"]
    if _YEAR_LAST.fullmatch(text):
        if day_first is None and has_open_order(text):
            raise AmbiguousDateError(
                "must show whether the day or the month comes first,"
                " or be read with `--dates day-first` or `month-first`"
            )
        order = "%m %d" if day_first is False else "%d %m"
        forms = [f"{order} %Y", f"{order} %y"]
    words = " ".join(re.findall(r"[^\W_]+", _WEEKDAY.sub("", text)))
    for form in forms:
        with suppress(ValueError):
            return datetime.strptime(words, form).date()
    raise ValueError(_RULE)
