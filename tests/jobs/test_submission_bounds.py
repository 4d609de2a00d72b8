from typing import get_args, get_type_hints

import pytest

from swhen.api import forecast_pb2 as pb
from swhen.api.convert import from_message, to_message
from swhen.jobs.errors import SwhenError
from swhen.jobs.submission import Submission, has_untold_constraints, with_flags
from swhen.jobs.submission_bounds import check_bounds, count_hosts

KINDS = {name: (*get_args(hint), hint)[0] for name, hint in get_type_hints(Submission).items()}
SCALARS = {name: kind for name, kind in KINDS.items() if name not in ("unmodelled", "components")}


def test_every_field_crosses_grpc():
    fields = {name: kind(number) for number, (name, kind) in enumerate(SCALARS.items(), 1)}
    part = Submission(**fields, unmodelled=("--switches",))._replace(nice=-3)
    whole = part._replace(components=(part, Submission(tmp_mb=0)))
    assert from_message(to_message(whole, pb.Submission), Submission) == whole


@pytest.mark.parametrize("name", [name for name, kind in SCALARS.items() if kind is not bool])
def test_every_field_is_bounded_in_a_component_too(name):
    huge = Submission(**{name: 2**40 if SCALARS[name] is int else "x" * 20_000})
    for submission in (huge, Submission(components=(huge,))):
        with pytest.raises(SwhenError, match=f"^{name} m"):
            check_bounds(submission)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"exclude": "a[1-999]b[1-999]"}, "exclude may name at most 65,536 nodes"),
        ({"nodelist": "n[1-4"}, "nodelist: the brackets in .* must come in pairs"),
        ({"nodelist": "n[4-1]"}, "nodelist: a range of nodes must be like 1-4, not '4-1'"),
        ({"components": (Submission(),) * 128}, "may have 128 components, not 129"),
        ({"components": (Submission(components=(Submission(),)),)}, "no components of its own"),
        ({"unmodelled": ("x",) * 65}, "at most 64 options"),
        ({"unmodelled": ("x" * 2000,)}, "unmodelled may have 1,024 characters"),
    ],
)
def test_lists_are_bounded(fields, message):
    with pytest.raises(SwhenError, match=message):
        check_bounds(Submission(**fields))


def test_hosts_are_counted_without_being_made():
    assert count_hosts("a,r[1-2]n[01-10,15],b[1-1000000000]") == 1 + 22 + 10**9


def test_flags_follow_from_the_fields_and_an_older_client_s_are_kept():
    told = with_flags(Submission(constraint="a", dependency="singleton", begin=11), now=10)
    assert (told.has_constraints, told.has_dependency, told.begins_later) == (True, True, True)
    assert not has_untold_constraints(told)
    older = Submission(has_constraints=True, begins_later=True, is_heterogeneous=True)
    assert with_flags(older, now=10) == older
    assert has_untold_constraints(older)
