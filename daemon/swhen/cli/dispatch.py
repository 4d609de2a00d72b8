"""`swhen dispatch`: what the daemon decides for pending jobs, and undoing it."""

import time
from pathlib import Path

import click

from swhen.cli import display, forecast_options
from swhen.cli.common import FILE, echo_sentences, json_option
from swhen.client import Client, DispatchReport
from swhen.dispatch.decision import describe_work
from swhen.jobs.dispatching import DispatchReview
from swhen.jobs.wording import clock, span

_YES_NO = {True: "yes", False: "no"}
_MODES = {
    "off": "dispatch is off",
    "shadow": "dispatch is in shadow mode: it decides, and changes no job",
    "active": "dispatch is active",
}


@click.command("dispatch")
@click.option("--undo", is_flag=True, help="Change pending jobs back. The daemon must be stopped.")
@click.option(
    "--config",
    type=FILE,
    envvar="SWHEN_CONFIG",
    help="With --undo: the daemon's settings.  [default: $SWHEN_CONFIG, or /etc/swhen.toml]",
)
@forecast_options.address_option
@json_option
def command(undo: bool, config: Path | None, address: str | None, as_json: bool) -> None:
    """Show the virtual schedules, and the reason for each pending job's place. In shadow mode, also
    what active mode would have gained or lost over the last days.

    \b
      swhen dispatch
      swhen dispatch --undo
    """
    if undo:
        echo_sentences([_undo(config)], as_json)
        return
    with Client(address) as client:
        report = client.dispatch()
    if as_json:
        forecast_options.echo_json(report)
    else:
        _show(report)


def _undo(path: Path | None) -> str:
    from swhen.service.config import load_config
    from swhen.service.dispatching.undo import undo
    from swhen.service.lockfile import lock_store

    config = load_config(path)
    if config.slurm.source == "none" or not config.db.exists():
        return "there is nothing to undo: no daemon has followed a cluster with these settings"
    with lock_store(
        config.db, "swhend is running, and would only change the jobs again: stop it first"
    ):
        return undo(config.db, config.slurm.timeout_seconds)


def _show(report: DispatchReport) -> None:
    display.say([_MODES.get(report.mode, report.mode)])
    if report.mode == "shadow":
        _show_review(report.review)
    listed = [
        (
            each.partition,
            job.job_id or "new",
            job.weight,
            describe_work(job.processing_time),
            f"{job.work / job.processing_time:.0%}",
        )
        for each in report.schedules
        for job in each.jobs
    ]
    if listed:
        click.echo()
        display.table(("SCHEDULE", "JOB", "WEIGHT", "WORK", "DONE"), listed)
    if report.decisions:
        click.echo()
        rows = [
            (d.job_id, d.user, d.partition, d.site_factor, _YES_NO[d.is_applied], d.reason)
            for d in report.decisions
        ]
        display.table(("JOB", "USER", "PARTITION", "SITE FACTOR", "SET", "REASON"), rows)
    if report.omitted:
        display.say([f"and {report.omitted:,} jobs behind those"])


def _show_review(review: DispatchReview | None) -> None:
    if review is None or review.slurm_alone is None or review.active is None:
        why = "the replay of the last days is not done yet"
        if review:
            why = f"at {clock(review.made, time.time())}, {review.failure}; it will be tried again"
        display.say([f"what active mode would have done is not known: {why}"])
        return
    lines = [
        f"in a replay of the {review.jobs:,} jobs of the last {span(review.made - review.since)}, "
        f"active mode starts {review.winners:,} sooner and {review.losers:,} later"
    ]
    if not review.is_like_reality:
        lines.append(
            "do not rely on this: with Slurm alone the replay is far from what happened, "
            f"where the mean wait was {span(review.real_mean_wait)}"
        )
    display.say(lines)
    click.echo()
    rows = [
        (name, span(each.mean_wait), span(each.max_wait), f"{each.mean_bounded_slowdown:.1f}")
        for name, each in (("Slurm alone", review.slurm_alone), ("active", review.active))
    ]
    display.table(("REPLAY", "MEAN WAIT", "LONGEST WAIT", "MEAN SLOWDOWN"), rows)
