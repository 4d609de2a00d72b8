"""What scripts rely on: flags that are safe to add, and errors as JSON."""

import json

import pytest

from support import swhen
from swhen.cli.advise import safe_flags
from swhen.jobs.advice import Advice, Option
from swhen.jobs.forecast import Forecast, Status

ANY = Forecast(Status.OK, 0)
SHORTER, PLAIN = Option(("-t", "5:00"), ANY, time_out_risk=0.03), Option(("-p", "b"), ANY)
PREEMPTIBLE, AS_PUT = Option(("-p", "spot"), ANY, preemption_risk=0), Option((), ANY)


@pytest.mark.parametrize(
    ("options", "may_shorten", "expected"),
    [
        ([SHORTER, PLAIN, AS_PUT], False, PLAIN),
        ([SHORTER, PLAIN, AS_PUT], True, SHORTER),
        ([PREEMPTIBLE, AS_PUT, PLAIN], True, AS_PUT),
        ([PREEMPTIBLE, Option((), ANY, preemption_risk=0.1)], False, PREEMPTIBLE),
        ([Option(("-p", "a*"), ANY), Option(("-p", "a b"), ANY)], False, AS_PUT),
    ],
)
def test_flags_add_no_risk_that_was_not_asked_for(options, may_shorten, expected):
    assert safe_flags(Advice(tuple(options), ANY), may_shorten) == expected.flags


def test_flags_are_those_of_the_advice_or_nothing(trained_db):
    job = "--db", trained_db, "-p", "main", "-N", "4-16", "-t", "2:00:00"
    best = json.loads(swhen("--json", "advise", *job).stdout)["options"][0]["flags"]
    assert swhen("advise", "--flags", "--shorten", *job).stdout.split() == best != []
    for broken in ("--db", trained_db, "-N999"), ("absent.sh",), ("-N1",):
        assert swhen("advise", "--flags", *broken, check=False).stdout == ""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--json job 3", "swhend is not reachable"),
        ("job x --json", "must be like 4711"),
        ("--json import absent.swf", "absent.swf: No such file"),
        ("--json --colour", "No such option"),
        ("--json forcast", "Did you mean"),
    ],
)
def test_with_json_an_error_is_json(arguments, message):
    result = swhen(*arguments.split(), check=False)
    assert result.returncode != 0
    assert message in json.loads(result.stdout)["error"]
    assert message in result.stderr
