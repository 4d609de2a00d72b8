"""Advice, over made-up odds, so that the right ranking is known."""

from dataclasses import replace

import pytest

from support import job
from swhen.advice.options import advise, tip
from swhen.history.store import open_store
from swhen.jobs.associations import AccountingLimits, Association
from swhen.jobs.curve import HORIZONS, WaitCurve
from swhen.jobs.forecast import RunTime, Status
from swhen.jobs.job import State
from swhen.jobs.site import NodeGroup, Partition, Site
from swhen.jobs.submission import Submission
from swhen.wait.forecaster import Forecaster

SITE = Site(
    partitions=(
        Partition("main", is_default=True, default_time=36_000),
        Partition("short", max_time=7200),
        Partition("scavenge", is_preemptible=True),
        Partition("gpu"),
        Partition("staff", allow_groups=("root",)),
        Partition("chemists", allow_accounts=("chem",)),
        Partition("root", is_restricted=True),
    ),
    nodes=(
        NodeGroup(8, ("main", "short", "scavenge", "staff", "chemists", "root"), 4),
        NodeGroup(1, ("gpu",), 4, gpus={"a100": 2}),
        NodeGroup(1, ("gpu",), 4, gpus={"v100": 2}),
    ),
)
WAITS = {"main": 9, "short": 2, "scavenge": 6, "gpu": 9}
"""The horizon at which a job starts; elsewhere at once."""


@pytest.fixture
def forecaster(tmp_path):
    with open_store(tmp_path / "db", create=True) as store:
        return Forecaster(store, "bayes", SITE)


@pytest.fixture
def ask(forecaster):
    def ask(submission):
        screened = forecaster.forecast(submission, 1000)
        if screened.status is not Status.TOO_LITTLE_HISTORY:
            return replace(screened, run_time=RunTime(3600, 5400))
        request = screened.request
        step = WAITS.get(request.partition, 0) * (request.gpu_type != "v100")
        curve = WaitCurve(tuple(float(index >= step) for index in range(len(HORIZONS))))
        return replace(
            screened, status=Status.OK, reason="", wait=curve, run_time=RunTime(3600, 5400)
        )

    return ask


def flags(advice):
    return [" ".join(option.flags) for option in advice.options]


def test_only_what_the_user_may_use_is_ranked_by_time_to_finish(forecaster, ask):
    advice = advise(Submission("nobody", account="physics"), forecaster, ask)
    assert flags(advice) == [
        "-t 1:30:00 -p short",
        "-p scavenge -t 10:00:00",
        "-t 1:30:00 -p scavenge",
        "",
        "-t 1:30:00",
    ]
    risks = [(each.time_out_risk, each.preemption_risk) for each in advice.options[:2]]
    assert risks == [(pytest.approx(0.07), None), (None, 0.0)]


def test_groups_and_accounts_open_partitions(forecaster, ask):
    ranked = flags(advise(Submission("root", account="chem", time_limit=600), forecaster, ask))
    assert ranked[:2] == ["-p staff", "-p chemists"]


def test_associations_and_their_limits_close_partitions(forecaster, ask):
    forecaster.limits = AccountingLimits(
        default_accounts={"ada": "physics"},
        associations={
            ("ada", "physics", "main"): Association(),
            ("ada", "physics", "scavenge"): Association(settings={("MaxWall", "minutes"): 120}),
        },
        needs_association=True,
        enforces_limits=True,
    )
    assert flags(advise(Submission("ada"), forecaster, ask))[:2] == ["-t 1:30:00 -p scavenge", ""]
    reasons = [ask(Submission("ada", name, 9000)).reason for name in ("scavenge", "gpu")]
    assert reasons == [
        "account physics allows a job at most 2:00:00",
        "ada has no association with account physics in partition gpu",
    ]


def test_the_risk_of_preemption_is_the_recent_share(forecaster):
    endings = [State.PREEMPTED, *[State.COMPLETED] * 3]
    forecaster.replay([job(i, 1, 2, 3, s, partition="scavenge") for i, s in enumerate(endings)], 9)
    assert (forecaster.preemption_risk("scavenge"), forecaster.preemption_risk("main")) == (
        0.25,
        None,
    )


def test_the_risk_of_timing_out_is_this_site_s_record(forecaster):
    for number, run_time in enumerate([50] * 50 + [200] * 20):
        ran = job(number, 1, 2, 2 + run_time)
        forecaster.record.queued(ran, RunTime(50, 100))
        forecaster.record.ended(ran)
    assert forecaster.record.time_out_risk() == pytest.approx((20 + 0.07 * 30) / 100)


def test_a_job_with_constraints_is_not_sent_to_other_nodes(forecaster, ask):
    submission = Submission("nobody", has_constraints=True)
    assert flags(advise(submission, forecaster, ask)) == ["", "-t 1:30:00"]


def test_another_type_of_gpu(forecaster, ask):
    submission = Submission("nobody", "gpu", 600, gpus_per_node=2, gpu_type="a100")
    assert flags(advise(submission, forecaster, ask)) == ["--gres=gpu:v100:2", ""]


def test_a_range_of_nodes_gives_sizes_and_says_how_they_scale(forecaster, ask):
    advice = advise(Submission("nobody", "short", 5000, 2, 7, account="x"), forecaster, ask)
    assert flags(advice)[:3] == ["", "-N 7", "-N 4"], "Slurm would give it all seven anyway"
    assert advice.options[2].forecast.run_time.median == round(3600 * 0.5**0.8)
    assert "doubling the nodes cuts the run time by 43%" in advice.assumptions


def test_a_job_that_cannot_run_as_it_is_put_is_shown_where_it_can(forecaster, ask):
    advice = advise(Submission("nobody", "short", 9000, account="x"), forecaster, ask)
    assert (advice.as_put.status, flags(advice)[0]) == (Status.CANNOT_RUN, "-t 1:30:00")


def test_a_tip_is_given_only_if_it_saves_real_time(forecaster, ask):
    def tip_for(partition):
        submission = Submission("nobody", partition, 3600, account="x")
        return tip(submission, ask(submission), forecaster, ask)

    assert tip_for("main") == "-p short would start it in about 3 min"
    assert tip_for("short") == ""


def test_with_no_model_a_job_with_no_limit_is_advised_none(forecaster, ask):
    assert "-t 1:30:00" in flags(advise(Submission(), forecaster, ask))
    offered = flags(advise(Submission(partition="scavenge"), forecaster, ask))
    assert offered
    assert not [each for each in offered if "-t 1:30:00" in each]
