"""`swhen advise`: other ways to submit a job."""

import shlex
from pathlib import Path

import click

from swhen.cli import display, forecast_options
from swhen.cli.common import json_option
from swhen.jobs import wording
from swhen.jobs.advice import Advice, Option
from swhen.jobs.errors import SwhenError


@click.command("advise", context_settings=forecast_options.TAKES_SBATCH_OPTIONS)
@forecast_options.backend_options
@click.option("--flags", "only_flags", is_flag=True, help="Print only the best flags, or nothing.")
@click.option("--shorten", is_flag=True, help="With --flags: they may shorten the time limit.")
@json_option
def command(
    sbatch: tuple[str, ...],
    user: str,
    address: str | None,
    db: Path | None,
    model: str | None,
    only_flags: bool,
    shorten: bool,
    as_json: bool,
) -> None:
    """Rank the partitions, GPU types, time limits and sizes open to a job, by time to finish.

    \b
      swhen advise job.sh
      swhen advise -N 2-16 -t 12:00:00
      sbatch $(swhen advise --flags job.sh) job.sh

    Takes what sbatch takes, and prints flags to add to sbatch's. It changes and submits nothing.
    """
    if only_flags and as_json:
        raise click.UsageError("give --flags or --json, not both")
    if shorten and not only_flags:
        raise click.UsageError("--shorten goes with --flags")
    submission = forecast_options.submission_from(sbatch, user)
    with forecast_options.open_backend(address, db, model) as backend:
        advice = backend.advise(submission)
    if only_flags:
        display.say([" ".join(flags)] if (flags := safe_flags(advice, shorten)) else [])
        return
    if as_json:
        forecast_options.echo_json(advice)
    if not advice.options:
        raise SwhenError(
            wording.sentences(advice.as_put)[0]
            if advice.as_put.reason
            else "no way to submit it is likely to start"
        )
    if not as_json:
        _show(advice)


def safe_flags(advice: Advice, may_shorten: bool) -> tuple[str, ...]:
    """Of the best option that adds no risk, and that a shell can take unquoted."""
    is_preemptible = any(not o.flags and o.preemption_risk is not None for o in advice.options)
    safe = (
        option.flags
        for option in advice.options
        if may_shorten or option.time_out_risk is None
        if is_preemptible or option.preemption_risk is None
        if all(shlex.quote(flag) == flag for flag in option.flags)
    )
    return next(safe, ())


def _show(advice: Advice) -> None:
    best, as_put = advice.options[0], advice.as_put
    if best.flags:
        change = f"adding {shlex.join(best.flags)} {wording.benefit(best)}"
        display.say([f"{change}, to finish around {_finish(best)}"])
    else:
        display.say(["submit it as it is: no change is likely to finish it sooner"])
    display.say([as_put.caveat] if as_put.caveat else [])
    if as_put.reason:
        display.say([f"as it is, {as_put.reason}"])
    click.echo()
    headings = "FLAGS", "LIKELY WAIT", "90% WITHIN", "LIKELY FINISH", "RISK"
    display.table(headings, map(_row, advice.shortlist))
    click.echo()
    display.say(
        [f"assuming that {', and that '.join(advice.assumptions)}", *display.dateline(as_put)]
    )


def _row(option: Option) -> tuple[str, ...]:
    curve = option.forecast.wait
    waits = (curve and curve.wait_at(odds) for odds in (0.5, 0.9))
    return (
        shlex.join(option.flags) or "(as it is)",
        *(wording.span(wait) if wait else "-" for wait in waits),
        _finish(option),
        wording.risks(option),
    )


def _finish(option: Option) -> str:
    now = option.forecast.as_of
    return wording.at(now + (option.time_to_finish or 0), now)
