"""What each job would have been told as it queued, kept to be scored and to be learnt from."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

import numpy as np

from swhen.history.snapshot_table import Snapshot
from swhen.jobs.curve import WaitCurve
from swhen.jobs.forecast import NoStartError
from swhen.jobs.job import Job, JobKey, State
from swhen.jobs.left_out import omissions
from swhen.projection.new_jobs import new_job
from swhen.projection.projection import Projection
from swhen.projection.resolver import submission_of
from swhen.wait.by_rules import RuleForecaster
from swhen.wait.correction import RULE_ODDS
from swhen.wait.forecaster import Forecaster

MOST_JOBS, _MOST_EVENTS = 50, 500_000
"""Of a larger burst, only the first jobs are scored."""


@contextmanager
def _leaving_out(key: JobKey) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        omissions.add("job", key.base_id, "modelled", error)


def by_history(
    forecaster: Forecaster, snapshots: Sequence[Snapshot]
) -> Iterator[tuple[Snapshot, WaitCurve]]:
    if snapshots and (model := forecaster.models.wait):
        curves = model.predict(np.array([each.values for each in snapshots])).tolist()
        yield from zip(snapshots, (WaitCurve(tuple(curve)) for curve in curves), strict=True)


def by_rules(
    forecaster: Forecaster,
    before: Projection,
    snapshots: Sequence[Snapshot],
    jobs: Mapping[JobKey, Job],
) -> Iterator[tuple[Snapshot, WaitCurve]]:
    """From the roll-outs of the poll before, so with no hindsight. Snapshots gain their odds."""
    timelines = before.futures.timelines
    most = min(MOST_JOBS, _MOST_EVENTS // (1 + sum(len(each.events[2]) for each in timelines)))
    for snapshot in snapshots[:most]:
        with _leaving_out(snapshot.key), suppress(NoStartError, KeyError):
            job = jobs[snapshot.key]
            known = before.job_index.find(job.key.base_id, job.array_task)
            if known and known[0].state is State.PENDING:
                prospect = before.of_job(known[0])
            else:
                submission = submission_of(job)._replace(dependency="", array="")
                job = new_job(submission, job.request, snapshot.taken)
                prospect = before.of_new_job([job], timelines)
                if snapshot is not snapshots[-1]:
                    timelines = before.with_job(job, timelines)
            if prospect.starts.min() < np.inf:
                rules, features = (
                    RuleForecaster(forecaster, before, snapshot.taken),
                    np.array([snapshot.values]),
                )
                odds = rules.odds(prospect, features)
                names, values = (
                    (*snapshot.names, *RULE_ODDS),
                    (*snapshot.values, *odds.at_horizons.tolist()),
                )
                yield (
                    snapshot._replace(names=names, values=values),
                    rules.curve(prospect, odds, features),
                )
