"""The worker that tells, in shadow mode, what active dispatch would have done to the last days."""

import os
import time

from swhen.history.store import open_store
from swhen.jobs.dispatching import DispatchReview
from swhen.jobs.errors import SwhenError
from swhen.jobs.units import DAY
from swhen.service.config import Config
from swhen.service.workers.process import Report

_REPLAYED, _MOST_JOBS = 21 * DAY, 60_000
_COUNTED_SHARE = 1 / 3
"""The last part of what is replayed: a week, unless the history is short or the site very busy."""
_NICENESS = 19


def review_dispatch(config: Config, report: Report) -> None:
    os.nice(_NICENESS)
    now = int(time.time())
    try:
        report(_review(config, now))
    except SwhenError as error:
        report(DispatchReview(now, str(error)))


def _review(config: Config, now: int) -> DispatchReview:
    from swhen.evaluation.simulation.scenario import (  # The daemon itself needs none of these.
        OrderingPolicy,
        PlacementPolicy,
        RunTimeSource,
        SiteScenario,
    )
    from swhen.evaluation.what_if.review import review
    from swhen.evaluation.what_if.workload import first_arrival
    from swhen.sites.live import read_live_site
    from swhen.sites.model import model_site

    with open_store(config.db) as store:
        jobs = store.jobs.recent(_REPLAYED, _MOST_JOBS)
    if not jobs:
        raise SwhenError("the history has no jobs yet")
    site = model_site(read_live_site()[0], "today", now)
    if not site.limits.weights:
        raise SwhenError("dispatch needs priority/multifactor")
    dispatch = config.dispatch
    active = SiteScenario(
        OrderingPolicy.WSPT,
        RunTimeSource.PREDICTED,
        PlacementPolicy.FINISH if dispatch.places_by_finish else PlacementPolicy.WSPT,
        dispatch.settings(),
        site=site.name,
        site_factor_cap=dispatch.site_factor_cap,
        partitions=tuple(dispatch.partitions),
    )
    span = min(_REPLAYED, now - first_arrival(jobs))
    return review(jobs, site, active, now - round(span * _COUNTED_SHARE), now)
