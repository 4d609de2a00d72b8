"""Carrying out `swhen replay`, on pools of CPUs or on site files, and showing what came of it."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import click

from swhen.cli.common import echo_document
from swhen.dispatch.machines import Machine
from swhen.evaluation import terminal
from swhen.evaluation.backtest.runner import Stage
from swhen.evaluation.backtest.tables import Table
from swhen.evaluation.simulation import sweep, tables
from swhen.evaluation.simulation.comparison import Comparison
from swhen.evaluation.simulation.results import ReplayResult
from swhen.evaluation.simulation.scenario import (
    OrderingPolicy,
    PlacementPolicy,
    RunTimeSource,
    Scenario,
    SiteScenario,
)
from swhen.evaluation.simulation.trace import Trace
from swhen.history.formats import read_log
from swhen.history.readers.log import Hints
from swhen.jobs.errors import SwhenError

_Outcome = TypeVar("_Outcome")


class Options(NamedTuple):
    log: Path
    hints: Hints
    default_limit: int | None
    workers: int
    sbatch: Mapping[str, str] | None
    """None to run on this machine."""

    def run(
        self,
        replay: Callable[..., _Outcome],
        jobs: int,
        scenarios: Sequence[Scenario],
        stage: Stage,
    ) -> list[_Outcome]:
        progress = stage("replaying", len(scenarios) * jobs)
        if self.sbatch is None:
            return sweep.run_locally(replay, jobs, scenarios, self.workers, progress)
        return sweep.run_on_slurm(replay, jobs, scenarios, self.sbatch, progress)


class Findings(NamedTuple):
    comparison: Comparison
    sentences: list[str]
    lead: list[Table]
    """Those that go before the comparison of the runs."""
    summary: Table
    details: list[Table]

    def show(self, report: Path | None, as_json: bool) -> None:
        if report:
            from swhen.evaluation.simulation.report import render

            page = render(self.comparison, self.sentences, [*self.lead, self.summary], self.details)
            report.write_text(page, encoding="utf-8")
        if as_json:
            for warning in (each for each in self.sentences if each.startswith("Warning:")):
                click.echo(warning, err=True)
            echo_document(self.comparison.to_dict())
            return
        runs, width = len(self.comparison.outcomes), shutil.get_terminal_size().columns
        parts = (p for t in (self.summary, *self.details) for p in tables.narrowed(t, runs, width))
        terminal.show_tables(self.sentences, [*self.lead, *parts])


def on_pools(how: Options, machines: Sequence[Machine], scenarios: Sequence[Scenario]) -> Findings:
    with terminal.progress_bars() as stage:
        read = stage("reading the log", 1)
        trace = Trace.of(*read_log(how.log, how.hints), machines, how.default_limit)
        read(1)
        outcomes = how.run(partial(ReplayResult.of, trace), len(trace.arrivals), scenarios, stage)
    found = Comparison(how.log.name, trace, outcomes)
    return Findings(
        found, tables.sentences(found), [], tables.summary(found), tables.details(found)
    )


def on_sites(
    how: Options, paths: Sequence[Path], policies: Sequence[Scenario], cap: int
) -> Findings:
    from swhen.evaluation.what_if import tables
    from swhen.evaluation.what_if.comparison import SiteComparison
    from swhen.evaluation.what_if.runner import run_on_site
    from swhen.evaluation.what_if.workload import Workload, first_arrival
    from swhen.sites.model import model_site
    from swhen.sites.site_file import read_site_file

    files = dict(zip(_names_of(paths), map(read_site_file, paths), strict=True))
    scenarios = _on_each_site(policies, list(files), cap)
    with terminal.progress_bars() as stage:
        read = stage("reading the log", 1)
        jobs, _ = read_log(how.log, how.hints)
        sites = {name: model_site(file, name, first_arrival(jobs)) for name, file in files.items()}
        for each in scenarios:
            if each.uses_dispatcher and not sites[each.site].limits.weights:
                raise SwhenError(f"site {each.site}: dispatch needs priority/multifactor")
        workload = Workload.of(jobs, sites[scenarios[0].site], how.default_limit)
        del jobs
        read(1)
        replay = partial(run_on_site, workload, sites)
        schedules = how.run(replay, len(workload.arrivals), scenarios, stage)
    found = SiteComparison.of(how.log.name, workload, sites, schedules)
    lead = [tables.match_table(found)]
    return Findings(
        found, tables.sentences(found), lead, tables.summary(found), tables.details(found)
    )


def _names_of(paths: Sequence[Path]) -> list[str]:
    """The files' own, unless two of those are the same."""
    for names in [path.stem for path in paths], list(map(str, paths)):
        if len(set(names)) == len(paths):
            return names
    raise SwhenError("each --site must be given once")


def _on_each_site(
    scenarios: Sequence[Scenario], sites: Sequence[str], cap: int
) -> list[SiteScenario]:
    """Today's as Slurm runs it comes first, whatever was asked, to be held against the log."""
    for each in scenarios:
        if each.policy not in (OrderingPolicy.SLURM, OrderingPolicy.WSPT):
            raise SwhenError(f"with --site, --policy must be slurm or wspt, not {each.policy}")
        if each.placement is PlacementPolicy.ROUND_ROBIN:
            raise SwhenError(f"with --site, --placement cannot be {each.placement}")
    found = [
        SiteScenario(**vars(each), site=site, site_factor_cap=cap)
        for site in sites
        for each in scenarios
    ]
    plain = replace(
        found[0],
        policy=OrderingPolicy.SLURM,
        run_times=RunTimeSource.LIMITS,
        placement=PlacementPolicy.FIRST,
    )
    return [plain, *(each for each in found if each != plain)]
