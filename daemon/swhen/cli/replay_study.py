"""`swhen replay --study` and `--live`: the evaluation of the MPI malleability study."""

import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click
from click.decorators import FC

from swhen.cli.common import echo_document
from swhen.history.readers.log import Hints
from swhen.jobs.errors import SwhenError
from swhen.jobs.wording import span

if TYPE_CHECKING:
    from swhen.evaluation.resize_study.config import Study
    from swhen.evaluation.resize_study.results import Series
    from swhen.evaluation.resize_study.sampling import Sample


class StudyOptions(NamedTuple):
    study: str | None
    names: tuple[str, ...]
    seed: int
    samples: int | None
    live: bool
    cluster: str | None
    yes: bool


def options(command: FC) -> FC:
    each: list[Callable[[FC], FC]] = [
        click.option(
            "--study",
            metavar="NAME|FILE",
            help="Compare ways to run a malleable job, among users sampled from the log: "
            "paper, short or a TOML file.",
        ),
        click.option(
            "--scenario",
            "names",
            multiple=True,
            metavar="NAME",
            help="One of the study's scenarios; repeat it for more.  [default: all]",
        ),
        click.option(
            "--seed",
            type=click.IntRange(min=0),
            default=1,
            show_default=True,
            help="Of the study's first sample.",
        ),
        click.option(
            "--samples", type=click.IntRange(1, 1000), help="[default: the study's, or 1 if live]"
        ),
        click.option(
            "--live",
            is_flag=True,
            help="Also run the study, by default the short one, through sbatch in a sandbox.",
        ),
        click.option("--cluster", metavar="NAME", help="Run it live on this real cluster instead."),
        click.option("--yes", is_flag=True, help="Do so without asking."),
    ]
    for option in reversed(each):
        command = option(command)
    return command


def run(
    log: Path,
    asked: StudyOptions,
    sbatch: Mapping[str, str],
    report: Path | None,
    hints: Hints,
    as_json: bool,
) -> None:
    from swhen.evaluation.resize_study.config import load_study

    study = load_study("short" if asked.study is None else asked.study)
    study = study.only(asked.names) if asked.names else study
    seeds = range(asked.seed, asked.seed + (asked.samples or (1 if asked.live else study.samples)))
    if asked.cluster is not None and len(seeds) * len(study.scenarios) > 1:
        raise SwhenError("a real cluster has one policy: give one --scenario, and one sample")

    from swhen.evaluation import terminal
    from swhen.evaluation.resize_study import tables
    from swhen.evaluation.resize_study.results import Series, StudyResults
    from swhen.evaluation.resize_study.sampling import Population
    from swhen.evaluation.resize_study.simulated import simulate
    from swhen.history.formats import read_log

    with terminal.progress_bars() as stage:
        read = stage("reading the log", 1)
        population = Population(*read_log(log, hints), study)
        samples = [population.sample(seed) for seed in seeds]
        read(1)
        series, progress = [], stage("simulating", len(study.scenarios))
        for name in study.scenarios:
            series.append(Series.of(study, name, samples, simulate))
            progress(1)
    if asked.live:
        series = _with_live(series, study, samples, asked, sbatch)
    results = StudyResults(log.name, study, dict(population.left_out), samples, series)
    if report:
        from swhen.evaluation.resize_study.report import render

        report.write_text(render(results), encoding="utf-8")
    if as_json:
        echo_document(results.to_dict())
    else:
        terminal.show_tables(tables.sentences(results), tables.tables(results))


def _with_live(
    simulated: Sequence["Series"],
    study: "Study",
    samples: Sequence["Sample"],
    asked: StudyOptions,
    sbatch: Mapping[str, str],
) -> list["Series"]:
    """Each scenario's live run, after its simulation."""
    from swhen.evaluation import terminal
    from swhen.evaluation.resize_study.results import Series
    from swhen.sandbox import live_replay

    jobs = sum(len(sample.jobs) for sample in samples)
    seconds = sum(each.first.end for each in simulated) * len(samples)
    if asked.cluster is None:
        click.echo(f"replaying in a sandbox, for about {span(seconds)}", err=True)
    else:
        live_replay.check_cluster(asked.cluster, sbatch)
        question = (
            f"Submit {jobs + len(simulated[0].first.user):,} jobs to {asked.cluster}, "
            f"to load {study.nodes} nodes for about {span(seconds)}?"
        )
        if not asked.yes:
            click.confirm(question, abort=True, err=True)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    series = []
    with terminal.progress_bars() as stage:
        for each in simulated:
            progress = stage(f"{each.name}, live", jobs + len(each.first.user) * len(samples))
            if asked.cluster is None:
                play = partial(live_replay.in_sandbox, progress=progress)
            else:
                play = partial(live_replay.on_cluster, progress=progress, sbatch=sbatch)
            series += [each, Series.of(study, each.name, samples, play, is_live=True)]
    return series
