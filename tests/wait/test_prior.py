"""The pre-trained trees, and the models that mix them in."""

from dataclasses import replace

import numpy as np
import pytest

from swhen.evaluation.synthetic import EXAMPLE_SITE, synthesize
from swhen.history.formats import read_log
from swhen.jobs.errors import SwhenError
from swhen.jobs.units import DAY
from swhen.wait.boosted.hazards import trials_of
from swhen.wait.boosted.inputs import FEATURES
from swhen.wait.boosted.model import BoostedModel
from swhen.wait.boosted.pretraining import SiteTrials, pretrain
from swhen.wait.boosted.prior import SHIPPED, VARIABLE, installed_prior
from swhen.wait.boosted.prior_inputs import prior_inputs_of
from swhen.wait.boosted.scaling import Scaling
from swhen.wait.boosted.trees import grow_core
from swhen.wait.dataset import collect
from wait.synthetic_samples import rows_for, two_speeds

BOTH = rows_for(FEATURES, [1, 2])


def samples_in(log, scale=1):
    jobs, site = read_log(log)

    def scaled(part):
        return part._replace(cpus=part.cpus and part.cpus * scale)

    jobs = [
        job._replace(request=scaled(job.request), allocation=scaled(job.allocation)) for job in jobs
    ]
    return collect(BoostedModel, jobs, replace(site, nodes=()))


def test_the_shipped_prior_is_small_and_names_its_logs():
    assert SHIPPED.stat().st_size < 5e6
    assert "CEA-Curie-2011-2.1-cln.swf.gz" in installed_prior().sources


def model_after(days):
    jobs = synthesize(EXAMPLE_SITE, days=days, seed=1, end=100 * DAY)
    return BoostedModel.fit(collect(BoostedModel, jobs, EXAMPLE_SITE).as_of(100 * DAY))


def test_a_site_s_own_trees_gain_weight_as_its_history_grows():
    first, later, last = (model_after(days) for days in (1, 8, 50))
    assert sum(first.core_weights) < sum(later.core_weights) < sum(last.core_weights) == 1
    assert first.prior is last.prior is installed_prior()


def test_a_site_unlike_any_that_the_prior_knows_goes_without_it():
    assert BoostedModel.fit(two_speeds(FEATURES, 5, 400).as_of(5 * DAY)).prior is None


def test_a_stored_model_keeps_its_prior_when_another_is_installed(tmp_path, monkeypatch):
    model = model_after(days=1)
    assert model.prior
    monkeypatch.setenv(VARIABLE, str(tmp_path / "missing.npz"))
    assert (BoostedModel.from_bytes(model.to_bytes()).predict(BOTH) == model.predict(BOTH)).all()
    with pytest.raises(SwhenError, match=r"cannot take the prior from .*missing\.npz"):
        installed_prior()


def test_a_machine_with_more_cpus_looks_the_same(start_of_real_log):
    small, large = (samples_in(start_of_real_log("KTH"), scale) for scale in (1, 64))
    rows = np.arange(500, len(small))
    ours, theirs = (prior_inputs_of(each.features, rows, rows % 15) for each in (small, large))
    assert np.isclose(ours, theirs, rtol=1e-4).mean() > 0.98


def test_another_site_s_log_helps_on_the_first_days(start_of_real_log, tmp_path, monkeypatch):
    other, own = (samples_in(start_of_real_log(name)) for name in ("CTC", "KTH"))
    prior = pretrain({"CTC": SiteTrials.of(other.as_of(other.seen[-1]))})
    (tmp_path / "prior.npz").write_bytes(prior.data)
    monkeypatch.setenv(VARIABLE, str(tmp_path / "prior.npz"))
    now = own.seen[1500]
    past, future = own.select(slice(1350, None)).as_of(now), own.select(own.seen >= now)
    helped = future.brier_score(BoostedModel.fit(past).predict(future.features))
    core = grow_core(past.features, trials_of(past, 10**6))
    alone = BoostedModel((core,), Scaling(), now, now)
    assert helped < 0.9 * future.brier_score(alone.predict(future.features))
