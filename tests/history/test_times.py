from zoneinfo import ZoneInfo

import pytest

T = 1_738_339_205  # 2025-01-31T16:00:05Z
PARIS = ZoneInfo("Europe/Paris")


def log(*submits):
    rows = (f"{number}|{submit}|None|None|PENDING" for number, submit in enumerate(submits, 1))
    return "\n".join(["JobID|Submit|Start|End|State", *rows])


@pytest.mark.parametrize(
    "text",
    [
        *("2025-01-31T17:00:05", "2025-01-31 17:00:05.250", "2025/01/31 17:00:05"),
        *("2025-01-31T16:00:05Z", "2025-01-31T21:30:05+05:30", "2025-01-31 09:00:05-0700"),
        *("2025-01-31 16:00:05 UTC", "2025-01-31 18:00:05 +02:00", "2025-01-31 17:00:05 CET"),
        *("31.01.2025 17:00:05", "31/01/2025 17:00:05", "1/31/25 5:00:05 PM", "31-Jan-25 17:00:05"),
        *("Jan 31, 2025, 5:00:05\u202fpm", "31 January 2025 17:00:05", "2025-01-31-17:00:05"),
        *("Fri Jan 31 17:00:05 2025", "Fri Jan 31 17:00:05 CET 2025"),
        *("Fri, 31 Jan 2025 16:00:05 GMT", f"{T}", f"{T}.0", f"{T}000", f"{T}000000000"),
    ],
)
def test_spellings(load, text):
    assert load(log(text), zone=PARIS).jobs[0].submit == T


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("01/02/2025 08:00:00", "must show whether the day or the month comes first"),
        ("1/31/2025 17:00", "must have its seconds, which spreadsheets drop"),
        ("45688.70839", "a spreadsheet's day count"),
        ("2025-01-31 17:00:05 EST", "the zone that --timezone names, since EST could mean several"),
        *((text, "must be a time like") for text in ("31 Jan 17:00:05", "2025-01-31", "1.738E+09")),
        *((text, "must be a time like") for text in ("20250131170005", "9999-12-31 00:00:00")),
    ],
)
def test_what_cannot_be_read_for_certain_is_refused(refused, text, cause):
    message = refused(log(text), zone=PARIS)
    assert "line 2: Submit must" in message
    assert cause in message
    assert repr(text) in message


@pytest.mark.parametrize(("later", "first"), [("13/02", 1_738_368_000), ("02/13", 1_735_776_000)])
def test_a_later_date_shows_the_order(load, later, first):
    submits = ["01/02/2025 00:00:00"] * 500 + [f"{later}/2025 00:00:00"]
    jobs = load(log(*submits)).jobs
    assert (len(jobs), jobs[0].submit) == (501, first)
    assert load(log(submits[0]), day_first=later == "13/02").jobs[0].submit == first


def test_the_order_cannot_change_and_is_not_skipped_over(refused):
    assert "line 3: Submit must be" in refused(log("13/02/2025 00:00:00", "02/13/2025 00:00:00"))
    assert "--dates day-first" in refused(log("01/02/2025 00:00:00"), skip_bad_rows=True)


def test_the_zone_is_reported_only_if_it_matters(load):
    assert "read in Europe/Paris" in load(log("2025-01-31T17:00:05"), zone=PARIS).notes
    assert "this machine's zone (UTC)" in load(log("2025-01-31T17:00:05")).notes
    assert "local times" not in load(log("2025-01-31T17:00:05Z", T)).notes
