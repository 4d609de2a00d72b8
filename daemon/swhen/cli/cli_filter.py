"""`swhen note`: the lines that cli_filter.lua puts on `sbatch --test-only`."""

import json
import os
import re
from pathlib import Path

import click

from swhen.cli import display, forecast_options
from swhen.client import Client, Submission
from swhen.jobs import wording
from swhen.jobs.errors import SwhenError
from swhen.jobs.sbatch import submission_of
from swhen.jobs.sbatch_meanings import MOMENTS
from swhen.jobs.sbatch_syntax import OPTIONS, TAKE_NONE, SbatchOption, usual_name
from swhen.jobs.sbatch_variables import options_in


@click.command("note", hidden=True)
@click.argument("options")
@forecast_options.address_option
def command(options: str, address: str | None) -> None:
    """Print the note for a job whose OPTIONS are in JSON, as Slurm gives them to a cli_filter."""
    submission = submission_in(options)
    with Client(address) as daemon:
        forecast = daemon.forecast(submission)
        display.say(f"swhen: {line}" for line in wording.sentences(forecast))
        if forecast.wait and (tip := daemon.advise(submission).tip):
            display.say([f"swhen: {tip}"])


def submission_in(text: str) -> Submission:
    """Slurm has merged the script's directives, the environment and the command line already."""
    try:
        given = json.loads(text)
    except ValueError as error:
        raise SwhenError(f"the options are not valid JSON: {error}") from error
    if not isinstance(given, dict):
        raise SwhenError(f"the options must be a JSON object, not {text[:40]!r}")
    variables = {option.name for option in options_in(os.environ)}
    options, unread = [], []
    for key, value in given.items():
        name = usual_name(key)
        if key.startswith("spank:"):
            unread.append(f"--{key.rpartition(':')[2]}")
        elif name not in OPTIONS or not isinstance(value, str):
            continue  # srun and salloc have options of their own.
        elif name in MOMENTS and not _is_moment(value):
            unread.append(f"--{name}")
        elif not (name in TAKE_NONE and value == "unset"):
            options.append(SbatchOption(name, _as_typed(name, value), "", name in variables))
    match given.get("argv"):
        case [str(script), *_]:
            job_name = Path(script).name
        case _:
            job_name = "wrap" if "wrap" in given else ""
    asked = submission_of(options, job_name)
    return asked._replace(
        unmodelled=tuple(sorted({*asked.unmodelled, *unread})),
        begins_later=asked.begins_later or "--begin" in unread,
    )


def _is_moment(value: str) -> bool:
    """SLURM_TIME_FORMAT can make anything of one."""
    return bool(re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d|\d{10}", value))


def _as_typed(name: str, value: str) -> str:
    """Slurm gives a few options back in forms that sbatch does not take."""
    if name in MOMENTS and value.isdigit():
        return f"uts{value}"
    if name == "extra-node-info":
        return value.replace("-2", "*")
    return "0" if value == "0?" else value
