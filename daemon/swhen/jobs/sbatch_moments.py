"""The moments that `--begin` and `--deadline` take, such as `now+1hour` or `tomorrow 9:00`."""

import re
import time

from swhen.jobs.submission_bounds import MAX_MOMENT
from swhen.jobs.units import DAY, HOUR, MINUTE

_HOURS = {"midnight": 0, "elevenses": 11, "noon": 12, "fika": 15, "teatime": 16}
_UNITS = {"second": 1, "minute": MINUTE, "hour": HOUR, "day": DAY, "week": 7 * DAY}
_PART = re.compile(
    rf"""
    (?P<near_day>today|tomorrow) | (?P<named_hour>{"|".join(_HOURS)})
    | (?P<now>now) \s* (?: $ | (?P<sign>[+-]) \s* (?P<count>\d{{1,18}}) \s*
        (?: $ | (?P<unit>{"|".join(_UNITS)}) s? ) )
    | (?P<hour>\d\d?) : (?P<minute>[0-5]\d) (?: : (?P<second>[0-5]\d) )? \s* (?P<half>[ap]m)?
    | (?P<year>\d{{4}}) - (?P<month>\d\d) - (?P<day>\d\d?)
    | (?P<us_month>\d\d?+) [./]? (?P<us_day>\d\d?+) [./]? (?P<us_year>\d\d)? (?!\d)
    | (?-i:[-T \t])
    """,
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
_FORMS = "a time must be like 16:00, 2030-01-31T16:00, tomorrow or now+2hours"

_Date = tuple[int | None, int, int]
_Clock = tuple[int, int, int]


def parse_moment(text: str, now: int) -> int:
    """Unix seconds. Times are local, and one without a day or a year is the next such."""
    if match := re.fullmatch(r"uts(\d{7,18})", text, re.ASCII | re.IGNORECASE):
        return _bounded(int(match[1]))
    date, clock = _read(text, now)
    today = time.localtime(now)
    if date is None:
        if clock is None:
            raise ValueError(f"{_FORMS}, not {text!r}")
        date = time.localtime(now if clock[:2] > today[3:5] else now + DAY)[:3]
    (year, month, day), clock = date, clock or (0, 0, 0)
    if not (1 <= month <= 12 and 1 <= day <= 31 and clock[0] < 24):
        raise ValueError(f"{_FORMS}, not {text!r}")
    if year is None:
        year = today.tm_year + ((month, day, *clock[:2]) <= today[1:5])
    return _bounded(int(time.mktime((year, month, day, *clock, 0, 0, -1))))


def _read(text: str, now: int) -> tuple[_Date | None, _Clock | None]:
    date: _Date | None = None
    clock: _Clock | None = None
    position = 0
    while position < len(text):
        if not (part := _PART.match(text, position)):
            raise ValueError(f"{_FORMS}, not {text!r}")
        position = part.end()
        if part["now"]:
            shift = int((part["sign"] or "") + (part["count"] or "0"))
            then = time.localtime(
                _bounded(now + shift * _UNITS[(part["unit"] or "second").lower()])
            )
            date, clock = then[:3], then[3:6]
        elif part["near_day"]:
            date = time.localtime(now + DAY * (part["near_day"].lower() == "tomorrow"))[:3]
        elif part["named_hour"]:
            clock = _HOURS[part["named_hour"].lower()], 0, 0
        elif part["hour"]:
            clock = _hour(part), int(part["minute"]), int(part["second"] or 0)
        elif part["year"]:
            date = int(part["year"]), int(part["month"]), int(part["day"])
        elif part["us_month"]:
            year = int(part["us_year"] or 0)
            date = 2000 + year if year else None, int(part["us_month"]), int(part["us_day"])
    return date, clock


def _hour(part: re.Match[str]) -> int:
    hour, half = int(part["hour"]), (part["half"] or "").lower()
    if half and hour > 12:
        raise ValueError(f"an hour with {half} must be at most 12, not {hour}")
    return hour % 12 + 12 * (half == "pm") if half else hour


def _bounded(moment: int) -> int:
    if not 0 < moment < MAX_MOMENT:
        raise ValueError("it must be between the years 1970 and 2242")
    return moment
