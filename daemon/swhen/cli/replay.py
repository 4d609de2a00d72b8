"""`swhen replay`: what each scheduling policy would have done with a log."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource
from click.decorators import FC

from swhen.cli import log_options, replay_study
from swhen.cli import replay_options as kinds
from swhen.cli.common import FILE, check_outputs, json_option
from swhen.dispatch.machines import Machine
from swhen.dispatch.settings import USUAL_WEIGHT, Settings
from swhen.evaluation.simulation.scenario import (
    USUAL_SITE_FACTOR_CAP,
    OrderingPolicy,
    PlacementPolicy,
    RunTimeSource,
    combinations,
)
from swhen.history.readers.log import Hints
from swhen.jobs.errors import SwhenError
from swhen.jobs.units import format_duration

_SHARED = {"log", "sbatch", "report", "as_json", *log_options.NAMES}
"""The parameters that a study takes too."""
_OF_DISPATCH = {"sources", "max_waits", "alphas", "favour_short", "choose_when_busy"}
_OF_DISPATCH |= {"retrain_every", "site_factor_cap"}


def _repeatable(
    name: str, target: str, kind: Any, help: str, metavar: str | None = None
) -> Callable[[FC], FC]:
    return click.option(name, target, type=kind, multiple=True, metavar=metavar, help=help)


def _refuse(names: Iterable[str], why: str) -> None:
    """Fail if any of these options was given, since it would have no effect."""
    context = click.get_current_context()
    for option in context.command.params:
        source = context.get_parameter_source(option.name or "")
        if option.name in names and source is ParameterSource.COMMANDLINE:
            raise SwhenError(f"{option.opts[0]} {why}")


@click.command("replay")
@click.argument("log", type=FILE)
@_repeatable(
    "--site",
    "sites",
    FILE,
    "Replay on the scheduler model of this site file. Give today's first.  [default: pooled CPUs]",
)
@_repeatable(
    "--policy",
    "policies",
    kinds.one_of(OrderingPolicy),
    "With --site, slurm or wspt.  [default: slurm with --site; else easy, and then wspt]",
)
@_repeatable(
    "--run-times",
    "sources",
    kinds.one_of(RunTimeSource),
    "What easy backfills by, or wspt places and orders by.  "
    "[default: predicted for wspt, else limits]",
)
@_repeatable(
    "--placement",
    "placements",
    kinds.one_of(PlacementPolicy),
    "How a job gets one of several partitions.  "
    "[default: expected-finish for wspt, else first-to-start]",
)
@_repeatable(
    "--guard",
    "max_waits",
    kinds.duration,
    "Under wspt, a job that has waited so long goes first.  "
    f"[default: {format_duration(Settings.guard)}]",
    "TIME",
)
@_repeatable(
    "--alpha",
    "alphas",
    float,
    f"The share of its time that a job stays in a virtual schedule.  [default: {Settings.alpha}]",
)
@_repeatable(
    "--partition",
    "machines",
    kinds.partition,
    "Model this partition; give one for each.  [default: the whole cluster as one pool]",
    "NAME:CPUS[:SPEED]",
)
@_repeatable(
    "--qos-weight", "by_qos", kinds.weight, f"1 to 255; others have {USUAL_WEIGHT}.", "NAME=N"
)
@_repeatable("--account-weight", "by_account", kinds.weight, "Likewise; a QOS's wins.", "NAME=N")
@click.option(
    "--favour-short/--no-favour-short",
    default=Settings.favour_short,
    show_default=True,
    help="Under wspt, weigh a job more the sooner it may end.",
)
@click.option(
    "--choose-when-busy",
    is_flag=True,
    help="Place by wspt, and tie a job to one partition even if none has room for it.",
)
@click.option(
    "--site-factor-cap",
    type=click.IntRange(1, 2_000_000_000),
    default=USUAL_SITE_FACTOR_CAP,
    metavar="N",
    help=f"With --site, the most that wspt adds to a priority.  [default: {USUAL_SITE_FACTOR_CAP}]",
)
@click.option(
    "--default-limit",
    type=kinds.duration,
    metavar="TIME",
    help="For jobs with none.  [default: with --site the partition's; else leave them out]",
)
@click.option(
    "--retrain-every",
    type=kinds.duration,
    default="7-0",
    show_default=True,
    metavar="TIME",
    help="How often the predictor is fitted again.",
)
@click.option(
    "--workers",
    type=click.IntRange(min=1),
    default=lambda: len(os.sched_getaffinity(0)),
    help="Replays to run at once.  [default: one for each core]",
)
@click.option("--slurm", is_flag=True, help="Run the replays as a Slurm job array.")
@_repeatable(
    "--sbatch", "sbatch", kinds.assignment, "For --slurm or --cluster: mem=4G, say.", "OPTION=VALUE"
)
@replay_study.options
@click.option("--report", type=FILE, help="Write the comparison, with charts, to this HTML file.")
@log_options.as_hints
@json_option
def command(
    log: Path,
    sites: tuple[Path, ...],
    policies: tuple[OrderingPolicy, ...],
    sources: tuple[RunTimeSource, ...],
    placements: tuple[PlacementPolicy, ...],
    max_waits: tuple[int, ...],
    alphas: tuple[float, ...],
    machines: tuple[Machine, ...],
    by_qos: tuple[tuple[str, int], ...],
    by_account: tuple[tuple[str, int], ...],
    favour_short: bool,
    choose_when_busy: bool,
    site_factor_cap: int,
    default_limit: int | None,
    retrain_every: int,
    workers: int,
    slurm: bool,
    sbatch: tuple[tuple[str, str], ...],
    report: Path | None,
    hints: Hints,
    as_json: bool,
    **of_study: Any,
) -> None:
    """Simulate a log under policies or on sites, and compare the waits.

    \b
      swhen replay jobs.txt --policy easy --policy wspt
      swhen replay jobs.txt --site today.toml --site planned.toml
      swhen replay jobs.txt --study paper

    Repeat any of the first six options to try every combination. The first is the baseline for
    winners and losers. Times are written as for sbatch.
    """
    check_outputs(log, report)
    if report and os.path.realpath(report) in map(os.path.realpath, sites):
        raise SwhenError(f"cannot write {report}: it is also a site file")
    asked = replay_study.StudyOptions(**of_study)
    if not asked.live:
        _refuse(["cluster"], "needs --live")
    if asked.cluster is None:
        _refuse(["yes"], "needs --cluster")
        if not slurm:
            _refuse(["sbatch"], "needs --slurm or --cluster")
    if asked.live or asked.study is not None:
        given = click.get_current_context().params.keys()
        _refuse(given - _SHARED - of_study.keys(), "is not for a study")
        replay_study.run(log, asked, dict(sbatch), report, hints, as_json)
        return
    _refuse(of_study, "needs --study")
    if len({machine.name for machine in machines}) < len(machines):
        raise SwhenError("each --partition must have a name of its own")
    weighted = Settings(
        favour_short=favour_short,
        choose_when_busy=choose_when_busy,
        qos_weights=dict(by_qos),
        account_weights=dict(by_account),
    )
    tunings = [
        replace(weighted, guard=limit, alpha=alpha)
        for limit, alpha in product(max_waits or [weighted.guard], alphas or [weighted.alpha])
    ]
    usual = [OrderingPolicy.SLURM] if sites else []
    scenarios = combinations(policies or usual, sources, placements, tunings, retrain_every)
    if sites:
        _refuse(["machines"], "is not for --site, whose file has the partitions")
        if not any(each.uses_dispatcher for each in scenarios):
            _refuse(_OF_DISPATCH, "needs --policy wspt, with --site")
    else:
        _refuse(["site_factor_cap"], "needs --site")
        if OrderingPolicy.SLURM in policies:
            raise SwhenError("--policy slurm needs --site")

    from swhen.cli import replay_run

    how = replay_run.Options(log, hints, default_limit, workers, dict(sbatch) if slurm else None)
    if sites:
        replay_run.on_sites(how, sites, scenarios, site_factor_cap).show(report, as_json)
    else:
        replay_run.on_pools(how, machines, scenarios).show(report, as_json)
