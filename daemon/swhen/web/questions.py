"""What a request asks about: a job not yet submitted, one job's id, or a number."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence

from flask import request

from swhen.jobs.errors import SwhenError
from swhen.jobs.sbatch import is_named_as_a_script, parse_submission, split_components
from swhen.jobs.submission import Submission
from swhen.jobs.units import format_duration
from swhen.jobs.wait_map import MapRow

FORM_OPTIONS = ("partition", "time", "nodes", "ntasks", "cpus-per-task", "mem", "gpus", "account")
"""The form's fields bear the names of sbatch's options."""
_MOST = 10**9


def submission_of(arguments: Sequence[str], script: str) -> Submission:
    """As sbatch would take them, with the script on its standard input."""
    if re.search("[\ud800-\udfff]", "".join([script, *arguments])):
        raise SwhenError("the job's text must be Unicode, with no lone surrogates")
    if rest := split_components(arguments, is_named_as_a_script)[1]:
        raise SwhenError(f"{rest[0]!r} is no option of sbatch; give a script's text, not its name")
    try:
        return parse_submission(arguments, os.environ, script.encode)
    except SwhenError as error:
        raise SwhenError(re.sub("^standard input", "the script", str(error))) from error


def submission_in_json(body: object) -> Submission:
    if not isinstance(body, dict) or not body.keys() <= {"arguments", "script"}:
        raise SwhenError("the body must be an object with only `arguments` and `script`")
    arguments, script = body.get("arguments", []), body.get("script", "")
    if not isinstance(arguments, list) or not all(isinstance(each, str) for each in arguments):
        raise SwhenError("`arguments` must be a list of strings")
    if not isinstance(script, str):
        raise SwhenError("`script` must be a string")
    return submission_of(arguments, script)


def arguments_in_form(form: Mapping[str, str]) -> list[str]:
    filled = {name: form.get(name, "").strip() for name in FORM_OPTIONS}
    try:
        others = shlex.split(form.get("options", ""))
    except ValueError as error:
        raise SwhenError(f"the other options cannot be read: {error}") from error
    return [*(f"--{name}={value}" for name, value in filled.items() if value), *others]


def script_in_form(form: Mapping[str, str]) -> str:
    """A browser sends each line break as CRLF. Blank lines that were pasted before the first go
    after it, so that the others keep their numbers."""
    text = form.get("script", "").replace("\r\n", "\n")
    return re.sub(r"\A(\s*)(\S.*)", r"\2\1", text) if text.strip() else ""


def form_for(row: MapRow, time_limit: int) -> dict[str, str]:
    """The job that a cell of the map stands for."""
    form = {"partition": row.partition, "time": format_duration(time_limit)}
    if row.gpus:
        return form | {"gpus": f"{row.gpu_type}:{row.gpus}".lstrip(":")}
    return form | {"nodes": str(row.nodes), "options": "--exclusive"} if row.nodes else form


def whole_number(name: str, default: int = 0) -> int:
    """A parameter of the query."""
    text = request.args.get(name, str(default))
    if not re.fullmatch("[0-9]{1,9}", text):
        raise SwhenError(f"{name} must be a whole number below {_MOST:,}, not {text!r}")
    return int(text)
