from contextlib import closing

import pytest

from projection.queues import NOW
from swhen.advice.job_report import JobExplainer
from swhen.history.store import open_store
from swhen.wait.forecaster import Forecaster

pytest.register_assert_rewrite("projection.staging")


@pytest.fixture
def stage(next_stage):
    """An idle cluster. Each file has a `next_stage` for its own site."""
    with closing(next_stage()) as stage:
        yield stage


@pytest.fixture
def outlook(tmp_path):
    def of(job, projection):
        with open_store(tmp_path / "history.db", create=True) as store:
            forecaster = Forecaster(store, "bayes", projection.model.site)
        return JobExplainer(forecaster, projection, NOW, lambda user: True).outlook([job], True)

    return of
