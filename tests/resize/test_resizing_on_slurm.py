"""The daemon and the guard on a real Slurm of four nodes. The tests play the part of a job that
grows by a merge, as one does that takes no companions."""

import json
import math
import signal
import time

import pytest

from real_slurm import needs_merging, real_slurm
from resize.by_hand import (
    ACTIVE,
    GOOD,
    POOR,
    WHOLE,
    Malleable,
    daemon_with,
    nice_of,
    refusal_of,
    refused,
    reload,
)
from support import ADA, BOB, eventually, needs_root
from swhen.history.size_table import SizeHistory
from swhen.history.store import open_store
from swhen.jobs.job import State
from swhen.jobs.resizing import EXPANDER_NAME, Action, Size
from swhen.service.resizing.priority_boost import RAISED
from swhen.slurm.accounting import read_window

AS_SECONDS = ["env", "SLURM_TIME_FORMAT=%s", "squeue", "-h", "-o", "%V %S", "-j"]


@pytest.fixture(scope="module")
def guarded(needs_real_slurm):
    options = {"settings": {"resize": ACTIVE}, "plugin_settings": ["GuardExpansion=yes"]}
    with real_slurm(synthetic=False, **options) as slurm:
        yield slurm


@pytest.fixture
def slurm(guarded):
    yield guarded
    guarded.empty()


def test_a_job_grows_then_shrinks_for_a_raised_job_and_is_one_submission(slurm, monkeypatch):
    began = int(time.time())
    job = Malleable(slurm, 2)
    assert job.expand(to=4).reason == "efficiency 95% is over 85%, and 2 nodes stood idle"
    assert job.nodes == 4
    small = slurm.submit("-n1", "--mem=100")
    eventually(lambda: slurm.field(small, "%r") == "Resources")
    slurm.run("scancel", small)

    first = slurm.submit("-N4", *WHOLE)
    helped = slurm.submit("-N2", *WHOLE, "-t", "2:00:00")
    verdict = job.wait_for_verdict(Action.SHRINK, POOR)
    assert verdict.nodes == 2
    assert f"job {helped} can then start" in verdict.reason
    assert nice_of(slurm, helped) == RAISED
    job.release(to=2)
    job.settle()
    slurm.wait_for(helped, "RUNNING")
    assert slurm.field(first, "%T") == "PENDING"

    reload(slurm)
    assert nice_of(slurm, helped) == 0
    rows = [line.split() for line in slurm.swhen("job", job.id).stdout.splitlines()[-4:-1]]
    assert [row[-1] for row in rows] == ["started", "idle", "start"]
    sizes = json.loads(slurm.swhen("job", job.id, "--json").stdout)["sizes"]
    shown = [(size["nodes"], size["efficiency"], size["seconds"]) for size in sizes]
    assert shown == [(2, None, None), (4, GOOD, 1.5), (2, POOR, 1.5)]

    slurm.run("scancel", first, helped)
    job.wait_for_verdict(Action.EXPAND)
    leaked = job.expander(1)
    job.settle("the spawn failed")
    slurm.wait_for(leaked, "CANCELLED")
    submitted, started = map(int, slurm.run(*AS_SECONDS, job.id).stdout.split())
    slurm.empty()
    monkeypatch.setenv("SLURM_CONF", slurm.env["SLURM_CONF"])

    def accounted():
        rows = read_window(began - 60, int(time.time()) + 60, timeout=60)
        ended = {row.job_id for row in rows if row.state is State.CANCELLED}
        return ended >= {job.id, helped, leaked} and rows

    with open_store(slurm.sandbox.db) as store:
        store.jobs.add(eventually(accounted))
        jobs = [each for each in store.jobs.read() if each.job_id >= job.id]
    assert [each.job_id for each in jobs] == [job.id, small, first, helped]
    assert (jobs[0].submit, jobs[0].start, jobs[0].request.nodes) == (submitted, started, 2)
    assert jobs[0].state is State.CANCELLED


def test_an_ungranted_expansion_is_refused_with_a_reason_whichever_way_it_comes(slurm):
    job = Malleable(slurm, 1)
    assert f"holds no grant to expand job {job.id}" in refused(job.salloc(1))
    held = slurm.submit("--hold")
    assert not job.update(held, f"dependency=EXPAND:{job.id}")
    reason = "cannot be made an expander after its submission"
    assert reason in slurm.log("slurmctld")
    assert reason in job.complaint or " 22.05." in slurm.run("scontrol", "--version").stdout
    assert job.update(held, f"dependency=afterany:{job.id}")

    job.wait_for_verdict(Action.EXPAND, sizes=(3,))
    assert refused(job.salloc(3)) == f"job {job.id} was granted 2 nodes more, not 3"
    assert "-J swhen-expander" in refused(job.salloc(1, "-J", "mine"))
    assert "nothing else" in refused(job.salloc(1, "-d", f"after:{job.id},expand:{job.id}"))
    expander = job.expander(1)
    assert "the one expander that its grant allows" in refused(job.salloc(1))
    assert not job.update(expander, "numnodes=0")
    assert "not submitted as an expander" in refusal_of(job.call, "claim", job.id, job.id)
    assert job.nodes == 1
    job.call("claim", job.id, expander)
    assert job.update(expander, "numnodes=0")
    assert job.nodes == 2


def test_an_expander_that_slurm_would_merge_badly_cannot_be_claimed(slurm):
    job = Malleable(slurm, 1)
    job.wait_for_verdict(Action.EXPAND)
    expander = job.expander(1, "--mem=100")
    assert refusal_of(job.call, "claim", job.id, expander).endswith("unless it asks for --mem=0")


@needs_root
def test_only_the_owner_may_ask_for_a_job_or_use_its_grant(slurm):
    hers, mine = Malleable(slurm, 1, user=ADA), Malleable(slurm, 1)
    denied = f"PERMISSION_DENIED: only the owner of job {hers.id} may resize it, not root"
    assert refusal_of(hers.check) == refusal_of(hers.settle) == denied
    assert refusal_of(hers.call, "claim", hers.id, mine.id) == denied
    mine.wait_for_verdict(Action.EXPAND)
    assert refused(mine.salloc(1, user=BOB)).startswith(f"{BOB} holds no grant")


def test_two_jobs_are_not_granted_the_same_nodes(slurm):
    one, other = Malleable(slurm, 1), Malleable(slurm, 1)
    one.wait_for_verdict(Action.EXPAND, sizes=(3,))
    assert other.check().action is Action.STAY
    one.settle("salloc failed")
    assert one.check().reason == "its last resize failed, so the next must wait"
    assert other.wait_for_verdict(Action.EXPAND, sizes=(3,)).nodes == 3


def test_a_granted_expander_takes_idle_nodes_though_a_larger_job_waits(slurm):
    job = Malleable(slurm, 2, "-t10")
    waiting = slurm.submit("-N4", *WHOLE)
    eventually(lambda: slurm.field(waiting, "%r") == "Resources")
    job.expand(to=3)
    assert job.nodes == 3


def test_only_a_job_that_lacks_nothing_but_nodes_is_made_room_for(slurm):
    job = Malleable(slurm, 4)
    for option in ("--hold", "--gres=gpu:1", f"--dependency=afterok:{job.id}"):
        slurm.submit(option)
    plain = slurm.submit("-n5", "--nice=1")
    verdict = job.wait_for_verdict(Action.SHRINK, POOR)
    assert verdict.nodes == 2
    assert f"job {plain} can then start" in verdict.reason
    assert nice_of(slurm, plain) == 1


def test_the_forecast_policy_takes_nodes_that_no_job_waits_for(slurm):
    job = Malleable(slurm, 1)
    with daemon_with(slurm, policy="forecast"):
        assert job.wait_for_verdict(Action.EXPAND, iterations_left=10_000, sizes=(1, 4)).nodes == 4


def test_a_late_grant_lapses_with_its_expander_and_its_raise(slurm):
    namesake = slurm.submit("--hold", "-J", EXPANDER_NAME)
    job = Malleable(slurm, 2)
    with daemon_with(slurm, grant_seconds=4):
        job.wait_for_verdict(Action.EXPAND, sizes=(4,))
        expander = job.expander(2)
        slurm.wait_for(expander, "CANCELLED")
        assert "holds no grant" in refused(job.salloc(2))

        waiting = slurm.submit("-N3", *WHOLE, "-p", "short")
        job.wait_for_verdict(Action.SHRINK, POOR)
        assert nice_of(slurm, waiting) == RAISED
        eventually(lambda: nice_of(slurm, waiting) == 0)
    assert (job.nodes, slurm.field(namesake, "%T")) == (2, "PENDING")


def test_a_killed_daemon_stops_only_expansion_and_the_next_one_tidies_up(slurm):
    growing, shrinking = Malleable(slurm, 1), Malleable(slurm, 2)
    growing.wait_for_verdict(Action.EXPAND)
    expander = growing.expander(1)
    growing.call("claim", growing.id, expander)
    waiting = slurm.submit("-N1", *WHOLE)
    shrinking.wait_for_verdict(Action.SHRINK, POOR)
    assert shrinking.update(waiting, f"reqnodelist={slurm.field(growing.id, '%N')}")  # It stays.
    with open_store(slurm.sandbox.db) as store:
        eventually(lambda: store.sizes.latest(shrinking.id))

    slurm.stop("swhend", signal.SIGKILL)
    try:
        assert not growing.update(expander, "numnodes=0")
        assert refused(growing.salloc(1)).endswith("swhend did not answer")
        shrinking.release(to=1)
        slurm.wait_for(slurm.submit(script="true"), "COMPLETED")
        assert nice_of(slurm, waiting) == RAISED
    finally:
        slurm.restart_daemon(resize=ACTIVE)
    slurm.wait_for(expander, "CANCELLED")
    eventually(lambda: nice_of(slurm, waiting) == 0)
    eventually(lambda: shrinking.sizes() == [2, 1])
    assert growing.sizes() == []


def test_no_job_grows_where_the_merge_would_crash_slurmctld(slurm):
    job = Malleable(slurm, 1)
    assert ("can crash slurmctld" in job.check().cannot_grow) is (slurm.version >= (25, 11))


def test_jobs_are_told_what_they_cannot_do(slurm):
    needs_merging()
    with_gpu = Malleable(slurm, 1, "--gres=gpu:1")
    verdict = with_gpu.check()
    assert (verdict.action, verdict.quiet_seconds > 0) == (Action.STAY, True)
    assert verdict.cannot_grow.startswith("Slurm cannot grow a job that has GPUs")
    assert "an exclusive job" in Malleable(slurm, 1, "--exclusive").check().cannot_grow
    rigid = Malleable(slurm, 1, sizes="")
    assert rigid.check().reason.startswith("it was not submitted as malleable: it needs --comment")

    opt_in = "--comment=swhen:malleable"
    assert slurm.note("-N1-2", opt_in, "--gres=gpu:1")[-1] == "malleable between 1 and 2 nodes"
    with daemon_with(slurm, grow_by="merge"):
        assert with_gpu.check(takes_companions=True).cannot_grow == verdict.cannot_grow
        assert slurm.note("-N1-2", opt_in, *WHOLE)[-1] == "malleable between 1 and 2 nodes"
        assert slurm.note("-N1-2", opt_in)[-1].endswith("unless it asks for --mem=0")
        assert "can only shrink" in slurm.note("-N1-2", opt_in, "--gres=gpu:1")[-1]
    assert slurm.note(f"{opt_in}=4-2")[-1].startswith("the job would not be malleable")


def test_bad_sync_points_are_named(slurm):
    job = Malleable(slurm, 1)
    for fields, message in [
        ({"efficiency": math.nan}, "INVALID_ARGUMENT: efficiency must be from 0 to 1, not nan"),
        ({"seconds": math.inf}, "INVALID_ARGUMENT: seconds must be 0 or more, not inf"),
        ({"nodes": 0}, "INVALID_ARGUMENT: nodes must be at least 1, not 0"),
        ({"nodes": 3}, f"INVALID_ARGUMENT: job {job.id} has 1 node, not 3"),
        ({"job_id": 99999}, "NOT_FOUND: job 99999 is not running, or not yours to see"),
        ({"job_id": 2**63}, f"NOT_FOUND: job {2**63} is not running, or not yours to see"),
    ]:
        assert refusal_of(job.check, **fields) == message


def test_shadow_and_off_change_no_job_and_still_keep_sizes(slurm):
    needs_merging()
    job = Malleable(slurm, 3)
    with daemon_with(slurm, mode="shadow"):
        eventually(lambda: job.check().reason.endswith("it would expand from 3 to 4 nodes"))
        assert "no job may grow" in refused(job.salloc(1))
        waiting = slurm.submit("-N2", *WHOLE)
        verdict = eventually(lambda: "would shrink" in (v := job.check(POOR)).reason and v)
        assert (verdict.action, verdict.nodes, nice_of(slurm, waiting)) == (Action.STAY, 3, 0)
        assert f"shadow: job {job.id}: shrink from 3 to 2 nodes" in slurm.log("swhend")
        job.release(to=2)
        eventually(lambda: job.sizes() == [3, 2])

        reload(slurm, mode="off")
        assert job.check().reason == "resizing is turned off at this site"
        eventually(lambda: job.sizes() == [3, 2])
        job.release(to=1)
        eventually(lambda: job.sizes() == [3, 2, 1])


def test_sizes_are_shown_when_slurm_has_forgotten_the_job(slurm):
    sizes = (Size(1_700_000_000, 2), Size(1_700_000_600, 8, 0.9, 2.0, "6 nodes stood idle"))
    with open_store(slurm.sandbox.db) as store:
        store.sizes.put(SizeHistory(88888, 1_700_000_000, "root", sizes))
    lines = [" ".join(line.split()) for line in slurm.swhen("job", 88888).stdout.splitlines()]
    assert lines[0] == "job 88888: it is over"
    assert lines[-2].endswith("10 min 8 90% 2.0 s 6 nodes stood idle")
    assert lines[-1] == "0.33 node-hours before its last size"


def test_an_answer_that_the_plugin_gave_up_on_is_counted(slurm):
    def counts():
        with slurm.client() as client:
            status = client.status()
        return status.plugin_calls - status.plugin_timeouts, status.plugin_timeouts

    timeouts = counts()[1]
    slurm.kill("swhend", signal.SIGSTOP)
    try:
        assert slurm.note() == []
    finally:
        slurm.kill("swhend", signal.SIGCONT)
    eventually(lambda: counts()[1] > timeouts)
    in_time = counts()[0]
    eventually(slurm.note)
    eventually(lambda: counts()[0] > in_time)
