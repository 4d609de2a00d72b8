"""Limits, preemption and priorities, held to what a real Slurm does."""

import itertools
import pickle
import random
import re
import subprocess
from collections import Counter

import pytest

from real_slurm import real_slurm
from support import acting_as, eventually
from swhen.jobs.caps import (
    caps_on,
    limits_on_one_job,
    preemption_of,
    spent_allowance,
    submit_limit,
)
from swhen.jobs.job import Request
from swhen.jobs.priority import Priority, priority_of
from swhen.jobs.units import parse_megabytes, parse_tres
from swhen.slurm.command import calls
from swhen.slurm.limits import read_limits
from swhen.slurm.priorities import read_priorities
from swhen.slurm.site_description import SiteReader

ADA, BOB, CY, STRANGER = "games", "man", "lp", "daemon"
TIMEOUT = 30
NUMBERS = itertools.count(1)
SITE = """
slurm = [
    "AccountingStorageEnforce=associations,limits,qos,safe",
    "PreemptType=preempt/qos",
    "PreemptMode=cancel",
    "SchedulerParameters=batch_sched_delay=0,bf_interval=1,sched_interval=1",
]
partitions = { main = { Default = true, DefMemPerCPU = 100 }, short = {}, gpu = {} }

[[nodes]]
cores = 128
memory = 64000
gres = { "gpu:a100" = 60 }
partitions = ["main", "short", "gpu"]

[[nodes]]
gres = { "gpu:v100" = 2 }
partitions = ["main", "short", "gpu"]

[[nodes]]
partitions = ["main"]
"""


@pytest.fixture(scope="module")
def cluster(needs_real_slurm, tmp_path_factory):
    (site := tmp_path_factory.mktemp("limits") / "site.toml").write_text(SITE)
    with real_slurm(synthetic=False, site=site) as slurm, pytest.MonkeyPatch.context() as patch:
        slurm.stop("swhend")
        slurm.original = (slurm.folder / "slurm.conf").read_text()
        patch.setenv("SLURM_CONF", slurm.env["SLURM_CONF"])
        yield slurm


@pytest.fixture
def slurm(cluster):
    if (cluster.folder / "slurm.conf").read_text() != cluster.original:
        restart_with(cluster)
    yield cluster
    cluster.empty()


def restart_with(slurm, *lines):
    """A line with no value removes the setting. Restarts are slow, so this neither waits for the
    nodes nor undoes itself."""
    names = tuple(line.partition("=")[0] + "=" for line in lines)
    kept = [line for line in slurm.original.splitlines() if not line.startswith(names)]
    added = [line for line in lines if not line.endswith("=")]
    slurm.stop("slurmctld")
    (slurm.folder / "slurm.conf").write_text("\n".join([*kept, *added, ""]))
    slurm.sandbox.cluster.start_controller()


def manage(slurm, *lines):
    """Returns once slurmctld has heard of it all, which slurmdbd tells it in order."""
    marker = f"mark{next(NUMBERS)}"
    # One sacctmgr reads the list of QOS only once, so those that it adds are new to the next.
    of_qos = [line for line in lines if line.startswith("add qos")]
    for batch in of_qos, [*lines[len(of_qos) :], f"add qos {marker}"]:
        script = "\n".join([*batch, "exit", ""])
        done = subprocess.run(["sacctmgr", "-i"], input=script, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, ""), done.stderr
    shown = "scontrol", "show", "assoc_mgr", "flags=qos", f"qos={marker}"
    eventually(lambda: marker in slurm.run(*shown).stdout)


def read():
    reader = SiteReader(TIMEOUT)
    reader.describe()
    reader.read_nodes()
    return reader.site, read_limits(TIMEOUT)


def settled(slurm, job):
    """RUNNING, or the reason for which it is pending."""

    def outcome():
        state, reason = slurm.field(job, "%T %r").split(maxsplit=1)
        return state if state == "RUNNING" else reason != "None" and reason

    return eventually(outcome)


def tres_of(slurm, job):
    shown = slurm.run("scontrol", "-o", "show", "job", job).stdout
    amounts = parse_tres(re.findall(r" (?:Req|Alloc)?TRES=(cpu\S+)", shown)[-1])
    return {k: parse_megabytes(v) if k == "mem" else int(v) for k, v in amounts.items()}


class Lab:
    """An account `top` over an account `lab` with two users, a QOS `own` for jobs, and a partition
    with a QOS `part`. Each gets the number of its test, so that tests share no use."""

    def __init__(self, slurm, top="", lab="", user="", own="", part=""):
        self.slurm, number = slurm, next(NUMBERS)
        self.account, self.qos, self.partition = f"lab{number}", f"own{number}", f"p{number}"
        manage(
            slurm,
            f"add qos {self.qos} {own}",
            f"add qos part{number} {part}",
            f"add account top{number} qos=normal,{self.qos} {top}",
            f"add account {self.account} parent=top{number} {lab}",
            f"add user {ADA},{BOB} account={self.account} {user}",
        )
        settings = f"nodes=ALL qos=part{number} DefMemPerCPU=100 DefaultTime=10".split()
        slurm.run("scontrol", "create", f"partitionname={self.partition}", *settings)

    def who(self, user=ADA, qos=None):
        return user, self.account, qos or self.qos, self.partition

    def options(self, qos=None):
        return "-A", self.account, "-q", qos or self.qos, "-p", self.partition

    def submit(self, *options, user=ADA, qos=None, script="sleep 600"):
        return self.slurm.submit(*self.options(qos), *options, user=user, script=script)


# The limits, the first job's user and QOS, and for Ada's second job: Slurm's reason and the cap.
CAPS = [
    ({"user": "MaxJobs=1"}, ADA, None, "AssocMaxJobsLimit", "MaxJobs"),
    ({"top": "MaxJobs=1"}, ADA, None, "AssocMaxJobsLimit", "MaxJobs"),
    ({"top": "MaxJobs=1"}, BOB, None, "RUNNING", None),
    ({"top": "GrpJobs=1"}, BOB, None, "AssocGrpJobsLimit", "GrpJobs"),
    ({"top": "GrpTRES=cpu=3", "lab": "GrpTRES=cpu=9"}, BOB, None, "AssocGrpCpuLimit", "GrpTRES"),
    ({"user": "GrpTRES=gres/gpu=1"}, ADA, None, "AssocGrpGRES", "GrpTRES"),
    ({"lab": "GrpTRESRunMins=cpu=30"}, BOB, None, "AssocGrpCPURunMinutesLimit", "GrpTRESRunMins"),
    ({"own": "GrpJobs=1"}, BOB, None, "QOSGrpJobsLimit", "GrpJobs"),
    ({"own": "GrpTRES=mem=300"}, BOB, None, "QOSGrpMemLimit", "GrpTRES"),
    ({"own": "MaxJobsPerUser=1"}, ADA, None, "QOSMaxJobsPerUserLimit", "MaxJobsPerUser"),
    ({"own": "MaxJobsPerUser=1"}, BOB, None, "RUNNING", None),
    ({"own": "MaxJobsPerAccount=1"}, BOB, None, "MaxJobsPerAccount", "MaxJobsPerAccount"),
    ({"own": "MaxTRESPerUser=gres/gpu=1"}, ADA, None, "QOSMaxGRESPerUser", "MaxTRESPerUser"),
    ({"part": "MaxTRESPerAccount=cpu=3"}, BOB, "normal", "MaxCpuPerAccount", "MaxTRESPerAccount"),
    # The partition's QOS goes before the job's, unless that has OverPartQOS.
    ({"part": "MaxJobsPerUser=2", "own": "MaxJobsPerUser=1"}, ADA, None, "RUNNING", None),
    (
        {"part": "MaxJobsPerUser=1", "own": "MaxJobsPerUser=2 Flags=OverPartQOS"},
        *(ADA, None, "RUNNING", None),
    ),
    (
        {"part": "GrpTRES=cpu=9", "own": "GrpTRES=cpu=3,mem=300"},
        *(ADA, None, "QOSGrpMemLimit", "GrpTRES"),
    ),
    # A QOS overrides associations, but only with a limit of the same kind.
    ({"own": "GrpTRES=cpu=9", "top": "GrpTRES=cpu=3"}, ADA, None, "RUNNING", None),
    ({"own": "MaxJobsPerAccount=2", "user": "MaxJobs=1"}, ADA, None, "RUNNING", None),
    (
        {"own": "MaxTRESPerUser=cpu=9", "user": "GrpTRES=cpu=3"},
        *(ADA, None, "AssocGrpCpuLimit", "GrpTRES"),
    ),
    ({"own": "LimitFactor=2", "top": "GrpTRES=cpu=2"}, ADA, None, "RUNNING", None),
    (
        {"own": "UsageFactor=3", "lab": "GrpTRESRunMins=cpu=70"},
        *(BOB, None, "AssocGrpCPURunMinutesLimit", "GrpTRESRunMins"),
    ),
]


def full_caps(slurm, running, job, who, site, limits):
    """The settings of the caps that leave no room for the job beside the running ones."""

    def amount(cap, job, factor):
        each = (tres_of(slurm, job) | {"jobs": 1}).get(cap.tres, 0)
        return each * 10 * factor if cap.is_in_run_minutes else each

    use = Counter()
    for other, others in running.items():
        for cap in caps_on(*others, site, limits):
            use[cap.counter, cap.tres] += amount(cap, other, cap.usage_factor)
    return [
        cap.setting
        for cap in caps_on(*who, site, limits)
        if cap.most is not None
        and use[cap.counter, cap.tres] + amount(cap, job, cap.usage_factor_to_start) > cap.most
    ]


def test_a_cap_is_full_when_slurm_holds_the_job(slurm):
    labs, shape = [Lab(slurm, **case[0]) for case in CAPS], ("-c2", "--gres=gpu:1", "-wn1")
    cases = list(zip(labs, CAPS, strict=True))
    firsts = [lab.submit(*shape, user=user, qos=qos) for lab, (_, user, qos, *_) in cases]
    assert {settled(slurm, job) for job in firsts} == {"RUNNING"}
    seconds, known = [lab.submit(*shape) for lab in labs], read()
    for (lab, case), first, second in zip(cases, firsts, seconds, strict=True):
        _, user, qos, reason, setting = case
        assert settled(slurm, second) == reason, case
        full = full_caps(slurm, {first: lab.who(user, qos)}, second, lab.who(), *known)
        assert full == ([setting] if setting else []), case


def test_run_minutes_for_each_user_are_a_cap_only_where_slurm_enforces_them(slurm):
    lab = Lab(slurm)
    setting = f"modify qos {lab.qos} set MaxTRESRunMinsPerUser=cpu=30"
    slurm.run("sacctmgr", "-i", *setting.split(), check=False)
    manage(slurm)
    first = lab.submit("-c2")
    assert settled(slurm, first) == "RUNNING"
    second, (site, limits) = lab.submit("-c2"), read()
    full = full_caps(slurm, {first: lab.who()}, second, lab.who(), site, limits)
    is_enforced = site.config.version >= (24, 5)
    assert full == ["MaxTRESRunMinsPerUser"] * is_enforced
    assert ("RunMins" in settled(slurm, second)) == is_enforced


def test_a_job_counts_towards_a_cap_that_its_qos_overrides(slurm):
    lab = Lab(slurm, top="GrpTRES=cpu=3", own="GrpTRES=cpu=9")
    first = lab.submit("-c", 4)
    assert settled(slurm, first) == "RUNNING"
    second = lab.submit(qos="normal")
    assert settled(slurm, second) == "AssocGrpCpuLimit"
    assert full_caps(slurm, {first: lab.who()}, second, lab.who(qos="normal"), *read()) == [
        "GrpTRES"
    ]


@pytest.mark.parametrize(
    ("limits", "setting", "most"),
    [
        ({"user": "MaxSubmitJobs=2"}, "MaxSubmitJobs", 2),
        ({"top": "GrpSubmitJobs=1", "part": "GrpSubmitJobs=3"}, "GrpSubmitJobs", 3),
        ({"user": "MaxSubmitJobs=1", "own": "MaxSubmitJobsPerUser=2"}, "MaxSubmitJobsPerUser", 2),
    ],
    ids=str,
)
def test_slurm_takes_as_many_jobs_as_the_submit_limit(slurm, limits, setting, most):
    lab = Lab(slurm, **limits)
    held_to = [cap for cap in submit_limit(*lab.who(), *read()) if cap.most is not None]
    assert [(cap.setting, cap.tres, cap.most) for cap in held_to] == [(setting, "jobs", most)]
    lab.submit("--hold", f"--array=1-{most}")
    refused = slurm.run("sbatch", *lab.options(), "-H", "--wrap=true", user=ADA, check=False)
    assert "SubmitJob" in refused.stderr


def test_limits_on_one_job_go_by_the_same_precedence(slurm):
    lab = Lab(
        slurm,
        top="MaxWall=20 MaxTRESPerJob=cpu=1,gres/gpu=1",
        own="MaxWall=30 MaxTRESPerJob=cpu=4",
        part="MaxTRESPerJob=cpu=2",
    )
    found = {(cap.setting, cap.tres): cap.most for cap in limits_on_one_job(*lab.who(), *read())}
    assert found == {
        ("MaxWall", "minutes"): 30,
        ("MaxTRESPerJob", "cpu"): 2,
        ("MaxTRESPerJob", "gres/gpu"): 1,
    }
    jobs = [lab.submit(each) for each in ("-c2", "-t30", "-c3", "-t31", "--gres=gpu:2")]
    assert [settled(slurm, job) for job in jobs] == [
        *("RUNNING", "RUNNING"),
        *("QOSMaxCpuPerJobLimit", "QOSMaxWallDurationPerJobLimit", "AssocMaxGRESPerJob"),
    ]


@pytest.mark.parametrize(
    ("limits", "reason", "sentence"),
    [
        (
            {"top": "GrpTRESMins=cpu=19"},
            "AssocGrpCPUMinutesLimit",
            r"account top\d+ has 19 of its 19 cpu minutes left \(GrpTRESMins\), .* needs 20",
        ),
        ({"top": "GrpTRESMins=cpu=20"}, "RUNNING", ""),
        ({"top": "GrpTRESMins=gres/gpu=0"}, "RUNNING", ""),
        ({"top": "GrpTRESMins=cpu=0", "own": "GrpTRESMins=cpu=99"}, "RUNNING", ""),
        ({"own": "GrpWall=9"}, "QOSGrpWallLimit", r"QOS own\d+ has 9 of its 9 minutes left .* 10"),
    ],
    ids=str,
)
def test_an_allowance_must_last_to_the_limit_under_safe(slurm, limits, reason, sentence):
    lab = Lab(slurm, **limits)
    site, known = read()
    assert re.fullmatch(sentence, spent_allowance(*lab.who(), {"cpu": 2}, 600, site, known))
    assert settled(slurm, lab.submit("-c2", "-t10")) == reason


def test_every_limit_of_a_qos_reads_back_before_and_after_its_first_job(slurm):
    counts = "GrpJobs GrpJobsAccrue GrpSubmitJobs MaxJobsPerUser MaxJobsPerAccount"
    counts += " MaxJobsAccruePerUser MaxJobsAccruePerAccount MaxSubmitJobsPerUser"
    counts += " MaxSubmitJobsPerAccount"
    by_tres = "GrpTRES GrpTRESMins GrpTRESRunMins MaxTRESPerJob MaxTRESPerNode MaxTRESMinsPerJob"
    by_tres += " MaxTRESPerUser MaxTRESPerAccount"
    keys = [(name, "jobs") for name in counts.split()]
    keys += [(name, "minutes") for name in ("GrpWall", "MaxWall")]
    keys += [(name, tres) for name in by_tres.split() for tres in ("cpu", "mem")]
    wanted = {key: 2048 * n + n % 3 for n, key in enumerate(keys, 1)}
    words = [f"{name}={wanted[name, what]}" for name, what in keys if "TRES" not in name]
    words += [f"{n}=cpu={wanted[n, 'cpu']},mem={wanted[n, 'mem']}" for n in by_tres.split()]
    lab = Lab(slurm, own=" ".join([*words, "MinTRESPerJob=cpu=1"]))
    wanted["MinTRESPerJob", "cpu"] = 1
    assert read_limits(TIMEOUT).qos_rules[lab.qos].settings == wanted
    assert settled(slurm, lab.submit()) == "RUNNING"
    assert read_limits(TIMEOUT).qos_rules[lab.qos].settings == wanted


def test_defaults_and_the_tree_are_slurms(slurm):
    manage(
        slurm,
        "add qos one,two",
        "add account first,second",
        "add account moved parent=first",
        "add user news account=moved qos=one",
        "add user news account=first partition=short qos=one,two defaultqos=two",
        "modify account moved set parent=second",
        "modify user news set defaultaccount=moved",
    )
    before = calls.total()
    limits = read_limits(TIMEOUT)
    assert calls.total() - before == 4
    assert pickle.loads(pickle.dumps(limits)) == limits == read_limits(TIMEOUT)
    assert list(limits.lineage("MOVED")) == ["moved", "second", "root"]
    assert limits.association("news", "first", "main") is None
    assert limits.association("news", "first", "short").allowed_qos == {"one", "two"}
    for options, partition in ((), "main"), (("-A", "FIRST"), "short"):
        job = slurm.submit("-H", "-p", partition, *options, user="news")
        account = options[1] if options else limits.default_accounts["news"]
        qos = limits.association("news", account, partition).default_qos
        assert slurm.field(job, "%a %q") == f"{account.lower()} {qos}"


def test_a_qos_preempts_those_that_slurm_lets_it(slurm):
    manage(
        slurm,
        "add qos low",
        "add qos kept PreemptExemptTime=1:00:00 Flags=NoReserve",
        "add qos high Priority=5 Preempt=low",
        "add account urgent qos=low,kept,high defaultqos=low",
        f"add user {ADA} account=urgent",
    )
    limits = read_limits(TIMEOUT)
    low, kept, high = (preemption_of(name, limits) for name in ("low", "kept", "high"))
    assert (high.preempts, high.mode) == ({"low"}, "")
    assert (low.preempts, low.mode) == (set(), "cancel")
    assert (kept.mode, kept.exempt_time, kept.keeps_nodes) == ("", 3600, False)

    def on(node, qos):
        return slurm.submit("-A", "urgent", "-q", qos, "-w", node, "-c4", user=ADA)

    victim, spared = on("n3", "low"), on("n2", "kept")
    assert [settled(slurm, job) for job in (victim, spared)] == ["RUNNING"] * 2
    waiting, preemptor = on("n2", "high"), on("n3", "high")
    slurm.wait_for(preemptor, "RUNNING")
    assert [slurm.field(job, "%T") for job in (spared, waiting)] == ["RUNNING", "PENDING"]


def test_a_job_has_a_priority_in_each_of_its_partitions(slurm):
    assert read_priorities(TIMEOUT) == {}
    slurm.wait_for(slurm.submit("-N3", "--exclusive"), "RUNNING")
    job, fixed = slurm.submit("-p", "main,short"), slurm.submit()
    slurm.submit("--hold")
    slurm.run("scontrol", "update", f"jobid={job}", "sitefactor=40", "nice=7")
    slurm.run("scontrol", "update", f"jobid={fixed}", "priority=99")
    factors = Priority(33, site=40, nice=-7)
    assert read_priorities(TIMEOUT) == {
        (job, "main"): factors,
        (job, "short"): factors,
        (fixed, "main"): Priority(99),
    }


def test_without_safe_only_a_spent_allowance_holds_a_job(slurm):
    restart_with(slurm, "AccountingStorageEnforce=associations,limits,qos")
    lab = Lab(slurm, top="GrpTRESMins=mem=100")
    assert spent_allowance(*lab.who(), {"mem": 8000}, 600, *read()) == ""
    slurm.wait_for(lab.submit("--mem=8000", script="sleep 2"), "COMPLETED")
    said = eventually(lambda: spent_allowance(*lab.who(), {"mem": 100}, 600, *read()))
    assert said.endswith("has used all of its 100 mem minutes (GrpTRESMins)")
    assert settled(slurm, lab.submit()) == "AssocGrpMemMinutes"


def test_what_slurmctld_hides_is_not_known(slurm):
    lab = Lab(slurm, own="MaxJobsPerUser=1")
    site, _ = read()
    restart_with(slurm, "PrivateData=usage,users,reservations", "PriorityWeightFairShare=100")
    assert (read()[0].config.unmodelled, site.config.enforces_limits) == ((), True)
    whole = read_limits(TIMEOUT)
    assert (whole.needs_association, whole.is_known) == (True, True)
    for reader in BOB, STRANGER:
        with acting_as(reader):
            seen, limits = read()
        assert seen.config.unmodelled == ("reservations that PrivateData hides",)
        assert limits.is_partial
        assert (limits.needs_association, limits.is_known) == (False, False)
        assert limits.association(ADA, lab.account, "main") is None
        assert [cap.setting for cap in caps_on(*lab.who(), site, limits)] == ["MaxJobsPerUser"]


def test_what_slurmdbd_hides_is_not_known(slurm):
    lab, path = Lab(slurm, user="MaxJobs=1"), slurm.folder / "slurmdbd.conf"
    original = path.read_text()

    def restart_slurmdbd(text):
        slurm.stop("slurmdbd")
        path.write_text(text)
        slurm.sandbox.cluster._start_slurm_daemon("slurmdbd", "slurmdbd")
        eventually(lambda: not slurm.run("sacctmgr", "list", "qos", check=False).returncode)

    restart_slurmdbd(original + "PrivateData=users,accounts,usage\n")
    try:
        site, _ = read()
        with acting_as(STRANGER):
            limits = read_limits(TIMEOUT)
    finally:
        restart_slurmdbd(original)
    association = limits.association(ADA, lab.account, "main")
    assert (association.default_qos, association.allowed_qos) == ("", None)
    assert (limits.needs_association, limits.is_partial) == (True, True)
    assert ADA in limits.default_accounts
    assert [cap.setting for cap in caps_on(*lab.who(), site, limits)] == ["MaxJobs"]


WEIGHTS = (
    *("PriorityWeightAge=0", "PriorityWeightAssoc=3000", "PriorityWeightJobSize=7000"),
    *("PriorityWeightPartition=1100", "PriorityWeightQOS=5000"),
    "PriorityWeightTRES=CPU=1000,Mem=2000G,node=300,gres/gpu=4000,gres/gpu:a100=500",
)


@pytest.fixture(scope="module")
def used_slurm(cluster):
    restart_with(cluster)
    manage(
        cluster,
        "add qos slow Priority=3",
        "add qos fast Priority=7",
        "add account big fairshare=3 priority=4 qos=normal,slow,fast",
        "add account small fairshare=1 qos=normal,slow,fast",
        f"add user {ADA},{BOB} account=big",
        f"add user {CY} account=big fairshare=parent",
        f"add user {ADA},{BOB},{CY} account=small priority=9",
    )
    used = (ADA, "big", 4), (BOB, "big", 1), (CY, "small", 2)
    jobs = [cluster.submit("-A", a, "-c", n, user=user, script="sleep 2") for user, a, n in used]
    for job in jobs:
        cluster.wait_for(job, "COMPLETED")
    return cluster


def random_job(rng):
    nodes, each = rng.randint(1, 2), rng.randint(1, 4)
    gpus, memory = rng.choice((0, 0, 1, 2)), rng.choice((100, 1500, 8000))
    kind = rng.choice(("", "a100")) if gpus and nodes == 1 else ""
    request = Request(
        *(rng.choice((ADA, BOB, CY)), rng.choice(("main", "short", "gpu"))),
        *(60 * rng.randint(1, 60), nodes * each, nodes, nodes * gpus, kind, nodes * memory),
        *(rng.choice(("big", "small")), rng.choice(("normal", "slow", "fast"))),
    )
    nice = rng.choice((0, 0, 17, 900))
    options = f"-p {request.partition} -A {request.account} -q {request.qos} --nice={nice}"
    shapes = [f"-N {nodes} --ntasks-per-node={each}", f"-N {nodes} -c {each}"]
    shapes += [f"-n {each}"] if nodes == 1 else []
    options += f" -t {request.time_limit // 60} --mem={memory} {rng.choice(shapes)}"
    options += rng.choice(("", "", " --exclusive"))
    options += f" --gres=gpu:{kind and kind + ':'}{gpus}" if gpus else ""
    return request, nice, options.split()


@pytest.mark.parametrize(
    ("fair_share", "flags", "favors_small", "error"),
    [
        (10**9, "MAX_TRES", "no", 0),
        (10**5, "NO_NORMAL_ALL", "yes", 0),
        (10**5, "SMALL_RELATIVE_TO_TIME,NO_NORMAL_QOS", "no", 0),
        (10**5, "NO_FAIR_TREE,SMALL_RELATIVE_TO_TIME", "yes", 1),
        (10**9, "DEPTH_OBLIVIOUS", "no", 1001),
    ],
)
def test_a_new_job_gets_the_priority_that_sprio_shows(
    used_slurm, fair_share, flags, favors_small, error
):
    """`error` is how far below it may be, for want of more than six decimals from sshare."""
    slurm, rng = used_slurm, random.Random(flags)
    restart_with(
        slurm,
        *WEIGHTS,
        f"PriorityWeightFairShare={fair_share}",
        f"PriorityFlags={flags}",
        f"PriorityFavorSmall={favors_small}",
    )
    for partition, factor in ("main", 2), ("short", 7), ("gpu", 0):
        update = f"partitionname={partition} PriorityJobFactor={factor} State=DOWN"
        slurm.run("scontrol", "update", *update.split())
    jobs = [random_job(rng) for _ in range(25)]
    ids = [slurm.submit(*options, user=request.user) for request, _, options in jobs]
    site, limits = read()
    shown = read_priorities(TIMEOUT)
    slurm.empty()
    assert len({each.fair_share for each in shown.values()}) > 2
    for job, (request, nice, _) in zip(ids, jobs, strict=True):
        ours, slurms = priority_of(request, nice, site, limits), shown[job, request.partition]
        assert 0 <= slurms.total - ours.total <= error, (request, ours, slurms)
        assert 0 <= slurms.fair_share - ours.fair_share <= error
        # sprio rounds each of the five TRES by itself.
        assert abs(slurms.tres - ours.tres) <= 2
        assert ours._replace(total=0, fair_share=0, tres=0) == slurms._replace(
            total=0, fair_share=0, tres=0
        )


def test_without_accounting_and_under_priority_basic_a_new_job_is_last(cluster):
    slurm = cluster
    restart_with(
        slurm,
        "AccountingStorageType=accounting_storage/none",
        "AccountingStorageEnforce=",
        "AccountingStorageTRES=cpu",
        "PriorityType=priority/basic",
        "PreemptType=preempt/none",
        "PreemptMode=off",
    )
    job = slurm.submit("--begin=now+1hour")
    site, limits = read()
    assert (limits.is_known, limits.is_partial, limits.associations) == (False, False, {})
    assert read_priorities(TIMEOUT) == {}
    new = priority_of(Request("root", "main"), 0, site, limits)
    assert new.total < int(slurm.field(job, "%Q"))
    assert caps_on("root", "", "", "main", site, limits) == ()
    slurm.empty()
