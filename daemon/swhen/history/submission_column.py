"""A job's submission as the store holds it: JSON of the fields that say something new."""

import json
import sys
from functools import lru_cache
from typing import Any

from swhen.jobs.job import Request
from swhen.jobs.submission import Submission


@lru_cache(maxsize=256)
def encode_submission(submission: Submission, request: Request) -> str:
    return json.dumps(_differences(submission, _implied_by(request)), separators=(",", ":"))


def decode_submission(text: str, request: Request) -> Submission:
    """A field that a later version added is ignored."""
    return _applied(json.loads(text), _implied_by(request))


def _implied_by(request: Request) -> Submission:
    return Submission(user=request.user, name=request.name, work_dir=request.work_dir)


def _differences(submission: Submission, base: Submission) -> dict[str, Any]:
    pairs = zip(Submission._fields, submission, base, strict=True)
    fields: dict[str, Any] = {name: value for name, value, usual in pairs if value != usual}
    if submission.components:
        fields["components"] = [_differences(each, base) for each in submission.components]
    return fields


def _applied(fields: dict[str, Any], base: Submission) -> Submission:
    known: dict[str, Any] = {
        name: sys.intern(value) if isinstance(value, str) else value
        for name, value in fields.items()
        if name in Submission._field_defaults
    }
    known["unmodelled"] = tuple(fields.get("unmodelled", ()))
    known["components"] = tuple(_applied(each, base) for each in fields.get("components", ()))
    return base._replace(**known)
