"""Replays on site files, of logs whose waits can be worked out by hand."""

import json
import re
import tomllib

import pytest

from support import refusal, swhen
from swhen.evaluation.simulation.scenario import (
    USUAL_SITE_FACTOR_CAP,
    OrderingPolicy,
    PlacementPolicy,
    RunTimeSource,
    SiteScenario,
)
from swhen.evaluation.what_if.review import review
from swhen.evaluation.what_if.runner import NEVER_STARTED, run_on_site
from swhen.evaluation.what_if.workload import Workload
from swhen.history.formats import read_log
from swhen.sched.problem import NEVER
from swhen.service.config import DispatchConfig
from swhen.sites.model import model_site
from swhen.sites.site_file import SiteFile

BEGAN = 1_704_067_200
HEADER = "JobID|User|Account|Partition|QOS|Submit|Eligible|Start|End|Timelimit|ReqTRES|AllocTRES"
HEADER += "|SubmitLine"
ENFORCED = "AccountingStorageEnforce=limits"


def job(at, run, asks="cpu=4", limit=None, wait=0, submit=None, **others):
    """The limit is in minutes. It asks for one node and little memory, unless it says otherwise."""
    tres = ",".join(f"{k}={v}" for k, v in ({"node": 1, "mem": "1M"} | pairs(asks)).items())
    times = [BEGAN + t for t in (at if submit is None else submit, at, at + wait, at + wait + run)]
    return {
        "id": "",
        "user": "ada",
        "account": "lab",
        "partition": "a",
        "qos": "normal",
        "times": "|".join(map(str, times)),
        "limit": limit or -(-run // 60),
        "asks": tres,
        "got": tres,
        "line": "",
    } | others


def pairs(text):
    return dict(item.split("=") for item in text.split(","))


def site(nodes="", partition="", more="", slurm=(), **lists):
    """One node of 4 CPUs in the partition a, where backfill runs each second."""
    lists["slurm"] = ["SchedulerParameters=bf_interval=1,bf_resolution=1", *slurm]
    top = "".join(f"{key} = {json.dumps(lines)}\n" for key, lines in lists.items())
    return f'{top}[[nodes]]\npartitions = ["a"]\n{nodes}\n[partitions.a]\n{partition}\n{more}\n'


@pytest.fixture
def log_of(tmp_path):
    def write(jobs):
        rows = (each | {"id": each["id"] or 100 + n} for n, each in enumerate(jobs))
        lines = [HEADER, *("|".join(map(str, row.values())) for row in rows), ""]
        (tmp_path / "jobs.txt").write_text("\n".join(lines))
        return tmp_path / "jobs.txt"

    return write


@pytest.fixture
def replay(log_of):
    def run(text, jobs, policy=OrderingPolicy.SLURM, **options):
        modelled = model_site(SiteFile(**tomllib.loads(text)), "s", BEGAN)
        workload = Workload.of(read_log(log_of(jobs))[0], modelled)
        placement = PlacementPolicy.WSPT if policy is OrderingPolicy.WSPT else PlacementPolicy.FIRST
        how = policy, RunTimeSource.EXACT, placement
        return run_on_site(workload, {"s": modelled}, SiteScenario(*how, site="s", **options))

    return run


@pytest.fixture
def starts(replay):
    return lambda *arguments, **options: replay(*arguments, **options).start.tolist()


def test_a_job_needs_its_cpus_memory_and_gpus_on_one_node(starts):
    two = site('count = 2\ngres = { "gpu:a100" = 2 }')
    for asks, second in ("cpu=3", 100), ("cpu=1,mem=5000M", 100), ("cpu=2", 0):
        assert starts(two, [job(0, 100, asks)] * 3) == [0, 0, second]
    assert starts(two, [job(0, 100, "cpu=1,gres/gpu=1")] * 5) == [0, 0, 0, 0, 100]


def test_backfill_goes_by_limits_and_delays_no_job_ahead(starts):
    jobs = [job(0, 600, "cpu=2"), job(1, 60), job(2, 60, "cpu=2", 20), job(3, 60, "cpu=2", 5)]
    assert starts(site(), jobs) == [0, 600, 660, 3]
    assert starts(site(slurm=["SchedulerType=sched/builtin"]), jobs) == [0, 600, 660, 660]


def test_more_cpus_than_were_asked_for_mean_whole_nodes_unless_cores_explain_them(starts):
    exclusive = [job(0, 100, "cpu=1", got="cpu=4,node=1"), job(1, 9, "cpu=1")]
    assert starts(site(), exclusive) == [0, 100]
    rounded = [job(0, 100, "cpu=1", got="cpu=2,node=1")] * 3
    assert starts(site("cores = 2\nthreads = 2"), rounded) == [0, 0, 100]


@pytest.mark.parametrize(("user", "third"), [("ada", 0), ("bob", 100)])
def test_a_job_may_spread_if_one_like_it_did(starts, user, third):
    spread = job(500, 9, "cpu=2,mem=2M", got="cpu=2,node=2", user=user)
    jobs = [job(0, 100, "cpu=3"), job(0, 100, "cpu=3"), job(0, 9, "cpu=2,mem=2M"), spread]
    assert starts(site("count = 2"), jobs)[2] == third


def test_a_command_line_adds_features_licences_and_partitions(starts):
    other = '[partitions.b]\n[[nodes]]\npartitions = ["b"]\nfeatures = ["ib"]'
    two = "licenses = { sas = 1 }\n" + site(more=other)
    for options, second in ("-p a,b", 0), ("-p a,b -C ib", 100), ("-p a,b -L sas", 100), ("", 100):
        assert starts(two, [job(0, 100, line=f"sbatch {options} x.sh")] * 2) == [0, second]


@pytest.mark.parametrize(("weight", "expected"), [(0, [0, 600, 660]), (1000, [0, 660, 600])])
def test_fair_share_puts_the_lighter_user_first(starts, weight, expected):
    jobs = [job(0, 600), job(1, 60), job(2, 60, user="bob")]
    assert starts(site(slurm=[f"PriorityWeightFairshare={weight}"]), jobs) == expected


@pytest.mark.parametrize(("arrives", "goes_first"), [(1200, True), (2400, False)])
def test_age_overtakes_a_higher_qos(starts, arrives, goes_first):
    weights = ["PriorityWeightQOS=500", "PriorityWeightAge=1000", "PriorityMaxAge=60"]
    text = site(slurm=weights, sacctmgr=["add qos high Priority=1"])
    jobs = [job(0, 3000), job(1, 60), job(arrives, 60, qos="high")]
    assert (starts(text, jobs)[2] == 3000) == goes_first


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        (["modify qos normal set MaxTRESPerUser=cpu=2"], [0, 0, 100, 0]),
        (["add account lab GrpJobs=2"], [0, 0, 100, 100]),
        (["modify account root set MaxJobs=1"], [0, 100, 200, 0]),
    ],
)
def test_limits_hold_for_users_that_the_file_does_not_list(starts, commands, expected):
    jobs = [job(0, 100, "cpu=1", user=user) for user in ("ada", "ada", "ada", "bob")]
    assert starts(site(slurm=[ENFORCED], sacctmgr=commands), jobs) == expected


def test_a_repeating_reservation_keeps_its_nodes_for_its_own_jobs(starts):
    line = (
        "create reservation ReservationName=r StartTime=now+600 Duration=10 Nodes=n1 Flags=hourly"
    )
    inside = job(3600 * 40, 60, wait=600, line="sbatch --reservation r x.sh")
    jobs = [job(0, 60), job(100, 900), inside]
    assert starts(site(scontrol=[line]), jobs) == [0, 1200, 3600 * 40 + 600]


def test_an_arrays_waiting_tasks_take_one_turn_of_backfill(starts):
    """As separate jobs they use up its depth, and the small job behind them is never tested."""
    text = site(slurm=["SchedulerParameters=bf_interval=1,bf_max_job_test=25"])
    for name, is_reached in ("7_{}", True), ("{}", False):
        tasks = [job(1, 60, id=name.format(n)) for n in range(1, 31)]
        *_, last_task, small = starts(text, [job(0, 600, "cpu=2"), *tasks, job(2, 60, "cpu=1")])
        assert (small == 2, last_task) == (is_reached, 600 + 29 * 60)


def test_a_job_that_became_eligible_as_another_ended_follows_that_one(replay):
    """In the log the first waited 500 s, and here it does not. The last had a begin time."""
    jobs = [job(0, 100, wait=500), job(601, 50, submit=1), job(700, 50, submit=2)]
    found = replay(site(), jobs)
    assert (found.start.tolist(), found.waits.tolist()) == ([0, 100, 700], [0, 0, 0])


def test_an_array_keeps_to_its_throttle(starts):
    """Two at a time. Here the first two do not start together, so the next two do not."""
    tasks = [job(1 + n // 2 * 100, 100, "cpu=1", submit=1, id=f"7_{n}") for n in range(4)]
    assert starts(site(), [job(0, 30, "cpu=3", user="bob"), *tasks]) == [0, 1, 30, 101, 130]


def test_a_preempted_job_ends_there(replay):
    slurm = ["PreemptType=preempt/qos", "PreemptMode=cancel"]
    text = site(slurm=slurm, sacctmgr=["add qos high Preempt=normal"])
    found = replay(text, [job(0, 600), job(1, 60), job(50, 100, qos="high")])
    assert (found.start.tolist(), found.end.tolist()) == ([0, 150, 50], [50, 210, 150])
    assert found.preempted == 1


def test_jobs_that_do_not_run_are_counted_with_the_reason(replay):
    line = "create reservation ReservationName=r StartTime=now+70 Duration=1 Nodes=n1"
    late = job(71, 30, line="sbatch --reservation r x.sh")
    jobs = [job(0, 9), job(0, 9, limit=61), job(0, 9, "cpu=5"), late, late, late]
    found = replay(site(partition="MaxTime = 60", scontrol=[line]), jobs)
    assert found.start.tolist() == [0, NEVER, NEVER, 71, 101, NEVER]
    assert found.cannot_run == {
        "partition a allows a time limit of at most 1:00:00": 1,
        "partition a has no node with 5 or more CPUs": 1,
        NEVER_STARTED: 1,
    }


@pytest.mark.parametrize(("cap", "expected"), [(100_000, [0, 660, 600]), (100, [0, 600, 4200])])
def test_dispatch_orders_only_as_far_as_its_cap_outweighs_fair_share(starts, cap, expected):
    jobs = [job(0, 600), job(1, 3600, user="bob"), job(2, 60)]
    text = site(slurm=["PriorityWeightFairshare=1000"])
    assert starts(text, jobs, OrderingPolicy.WSPT, site_factor_cap=cap) == expected
    assert DispatchConfig().site_factor_cap == USUAL_SITE_FACTOR_CAP


@pytest.mark.parametrize(("ordered", "winners", "mean_wait"), [(("a",), 1, 628.5), ((), 0, 2398.5)])
@pytest.mark.parametrize(("logged", "is_like_reality"), [(4198, True), (0, False)])
def test_a_review_counts_the_last_jobs_and_orders_only_the_partitions_named(
    log_of, ordered, winners, mean_wait, logged, is_like_reality
):
    log = log_of([job(0, 600), job(1, 3600, user="bob", wait=599), job(2, 60, wait=logged)])
    modelled = model_site(SiteFile(**tomllib.loads(site())), "s", BEGAN)
    how = OrderingPolicy.WSPT, RunTimeSource.EXACT, PlacementPolicy.FINISH
    active = SiteScenario(*how, site="s", partitions=ordered)
    found = review(read_log(log)[0], modelled, active, since=BEGAN + 1, now=BEGAN + 9000)
    assert (found.jobs, found.winners, found.losers) == (2, winners, winners)
    assert (found.slurm_alone.mean_wait, found.active.mean_wait) == (2398.5, mean_wait)
    assert found.is_like_reality is is_like_reality


def test_dispatch_chooses_among_the_partitions_with_room(starts):
    """Slurm takes a, and the second job must wait for it. To dispatch, b is the cheaper."""
    text = site(more='[partitions.b]\n[[nodes]]\ncores = 16\npartitions = ["b"]')
    jobs = [job(0, 100, line="sbatch -p a,b x.sh"), job(1, 100)]
    assert starts(text, jobs) == [0, 100]
    assert starts(text, jobs, OrderingPolicy.WSPT) == [0, 1]


@pytest.fixture
def arguments(log_of, tmp_path):
    """Two jobs for one node's GPUs and CPUs, on a site of one node and on one of two."""

    def write(real_wait):
        asks, options = "cpu=4,gres/gpu:a100=2", []
        for name, count in ("today", 1), ("planned", 2):
            text = site(f'count = {count}\ngres = {{ "gpu:a100" = 2 }}')
            (tmp_path / f"{name}.toml").write_text(text)
            options += ["--site", tmp_path / f"{name}.toml"]
        second = job(0, 600, asks, wait=real_wait, user="bob", account="<b>")
        return "replay", log_of([job(0, 600, asks), second]), *options, "--workers", 2

    return write


def test_sites_are_compared_after_the_match_with_the_log(arguments, tmp_path):
    report = tmp_path / "report.html"
    found = json.loads(swhen(*arguments(600), "--json", "--report", report).stdout)
    keys = "label", "mean_wait", "utilisation", "gpu_utilisation", "winners", "losers"
    runs = [tuple(map(run.get, keys)) for run in found["runs"]]
    assert runs == [("today", 300, 1, 1, 0, 0), ("planned", 0, 0.5, 0.5, 1, 0)]
    assert found["runs"][0]["by_account"]["<b>"]["mean_wait"] == 600
    assert found["by_gpu_type"]["a100"]["jobs"] == found["jobs"] == 2
    assert (found["match"]["is_good"], found["sites"]["planned"]["gpus"]) == (True, 4)
    page = report.read_text()
    assert re.search("<p>(.*)</p>", page)[1].startswith("The replay of today matches the log")
    assert re.findall("<h2>(.*)</h2>", page)[:2] == ["The log and its replay", "Sites"]
    assert "&lt;b&gt;" in page


def test_a_site_that_does_not_explain_the_log_gets_a_warning_first(arguments):
    shown = swhen(*arguments(6000)[:-2], "--workers", 1, env={"COLUMNS": "300"}).stdout
    assert shown.startswith(
        "Warning: the replay of today does not match the log:"
        " the mean wait is 5.0 min against the log's 50.0 min (-90%)."
    )


def test_options_that_do_not_go_with_a_site_are_refused(arguments):
    command = arguments(0)
    for options, message in {
        "--policy easy": "with --site, --policy must be slurm or wspt, not easy",
        "--partition a:4": "--partition is not for --site",
        "--guard 5": "--guard needs --policy wspt",
        f"--report {command[3]}": "it is also a site file",
    }.items():
        assert message in refusal(*command, *options.split())
    assert "--policy slurm needs --site" in refusal(*command[:2], "--policy", "slurm")
