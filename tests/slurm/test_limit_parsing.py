"""Limits and priorities from literal text. That of 26.05 is written from its source."""

import pytest

from swhen.jobs.caps import preemption_of
from swhen.slurm import limits as module
from swhen.slurm.command import SlurmError
from swhen.slurm.limits import QOS_COLUMNS, parse_limits
from swhen.slurm.priorities import parse_priorities, parse_weights

CONFIG = {
    "SLURM_VERSION": "26.05.5",
    "ClusterName": "hpc",
    "AccountingStorageType": "accounting_storage/slurmdbd",
    "AccountingStorageEnforce": "associations,limits,qos,safe",
    "PreemptType": "preempt/qos",
    "PreemptMode": "REQUEUE",
    "PriorityType": "priority/multifactor",
    "PriorityFlags": "",
    "PriorityMaxAge": "7-00:00:00",
    "PriorityCalcPeriod": "00:05:00",
    "PriorityFavorSmall": "no",
    "PriorityWeightTRES": "(null)",
} | {
    f"PriorityWeight{x}": "10" for x in ("Age", "Assoc", "FairShare", "JobSize", "Partition", "QOS")
}
NO_LIMITS = (
    "GrpJobs=N(0) GrpJobsAccrue=N(0) GrpSubmitJobs=N(0) GrpWall=N(0.00) GrpTRES=cpu=N(0),mem=N(0)"
    " GrpTRESMins=cpu=N(0),mem=N(0) GrpTRESRunMins=cpu=N(0),mem=N(0)"
)
SHARES = "SharesRaw/Norm/Level/Factor=1/0.50/2/0.00 UsageRaw/Norm/Efctv=0.00/1.00/0.00"
ASSOC_MGR = f"""\
Current Association Manager state
User Records
UserName=ada(1000) DefAccount=the lab DefWckey=(null) AdminLevel=None
UserName=gone(4294967294) DefAccount=(null) DefWckey=(null) AdminLevel=Not Set
Association Records
ClusterName=hpc Account=root UserName= Partition= Priority=0 ID=1 {SHARES} ParentAccount= \
Lineage=/ DefAssoc=No {NO_LIMITS} MaxJobs= MaxJobsAccrue= MaxSubmitJobs= MaxWallPJ= MaxTRESPJ= \
MaxTRESPN= MaxTRESMinsPJ= MinPrioThresh= Comment=(null)
ClusterName=hpc Account=the lab UserName= Partition= Priority=4294967295 ID=3 {SHARES} \
ParentAccount=root(1) Lineage=/the lab/ DefAssoc=No GrpJobs=0(0) GrpJobsAccrue=N(0) \
GrpSubmitJobs=N(0) GrpWall=600(12.75) GrpTRES=cpu=N(4),gres/gpu:1g.5gb=8(2) \
GrpTRESMins=cpu=N(77),billing=9000(450) GrpTRESRunMins=cpu=N(0),mem=N(0) MaxJobs= MaxJobsAccrue= \
MaxSubmitJobs= MaxWallPJ= MaxTRESPJ= MaxTRESPN= MaxTRESMinsPJ= MinPrioThresh= Comment=was MaxJobs=1
and GrpJobs=2
ClusterName=hpc Account=the lab UserName=ada(1000) Partition=gpu Priority=5 ID=4 {SHARES} \
ParentAccount= Lineage=/the lab/0-ada/gpu/ DefAssoc=Yes {NO_LIMITS} MaxJobs=3(1) MaxJobsAccrue= \
MaxSubmitJobs= MaxWallPJ=60 MaxTRESPJ=cpu=4,mem=2048 MaxTRESPN= MaxTRESMinsPJ= MinPrioThresh= \
Comment=(null)
QOS Records
QOS=half(2) UsageRaw=0.000000 {NO_LIMITS} MaxWallPJ= MaxTRESPJ=cpu=64 MaxTRESPN= MaxTRESMinsPJ= \
MinPrioThresh=  MinTRESPJ= PreemptMode=OFF Priority=NONE Account Limits= the lab={{MaxJobsPA=N(1) \
MaxJobsAccruePA=N(0) MaxSubmitJobsPA=N(1) MaxTRESPA=cpu=N(4) MaxTRESRunMinsPA=cpu=N(9)}} \
User Limits= ada(1000)={{MaxJobsPU=2(1) MaxJobsAccruePU=N(0) MaxSubmitJobsPU=N(1) \
MaxTRESPU=cpu=32(4) MaxTRESRunMinsPU=cpu=N(9),mem=500(9)}}
"""


def qos_list(*rows):
    return "".join("|".join(row.get(name, "") for name in QOS_COLUMNS) + "\n" for row in rows)


def test_associations_with_lineage_and_comments():
    limits = parse_limits(CONFIG, ASSOC_MGR, "", "1|half|normal\n3||normal\n4||half,normal\n")
    assert limits.default_accounts == {"ada": "the lab"}
    lab, ada = limits.accounts["the lab"], limits.association("Ada", "The Lab", "gpu")
    assert lab.settings == {
        ("GrpJobs", "jobs"): 0,
        ("GrpWall", "minutes"): 600,
        ("GrpTRES", "gres/gpu:1g.5gb"): 8,
        ("GrpTRESMins", "billing"): 9000,
    }
    assert lab.used == {("GrpWall", "minutes"): 12, ("GrpTRESMins", "billing"): 450}
    assert ada.settings == {
        ("MaxJobs", "jobs"): 3,
        ("MaxWall", "minutes"): 60,
        ("MaxTRESPerJob", "cpu"): 4,
        ("MaxTRESPerJob", "mem"): 2048,
    }
    assert (ada.default_qos, ada.parent, lab.parent) == ("half", "the lab", "root")
    assert (limits.weights.top_association, limits.is_partial, limits.is_safe) == (5, False, True)


def test_a_relative_qos_has_slurmctlds_amounts():
    half = {"Name": "half", "Flags": "Relative", "MaxTRESPerJob": "cpu=50", "GrpTRES": "node=50"}
    assert parse_limits(CONFIG, ASSOC_MGR, qos_list(half)).qos_rules["half"].settings == {
        ("MaxTRESPerJob", "cpu"): 64,
        ("MaxJobsPerUser", "jobs"): 2,
        ("MaxTRESPerUser", "cpu"): 32,
        ("MaxTRESRunMinsPerUser", "mem"): 500,
    }


@pytest.mark.parametrize(("version", "count"), [("23.11.4", 0), ("24.05.0", 1)])
def test_run_minutes_for_each_user_hold_from_24_05(version, count):
    qos = qos_list({"Name": "q", "MaxTRESRunMinsPerUser": "cpu=100"})
    limits = parse_limits(CONFIG | {"SLURM_VERSION": version}, "", qos)
    assert len(limits.qos_rules["q"].settings) == count


def test_preemption_goes_by_the_mode_of_the_preempted():
    qos = qos_list(
        {"Name": "high", "Preempt": "low,own", "PreemptMode": "cluster"},
        {"Name": "low", "PreemptMode": "cluster", "GraceTime": "00:02:00"},
        {"Name": "own", "PreemptMode": "within,cancel"},
    )
    names = "high", "low", "own"
    for changes, preempted, modes in (
        ({}, {"low", "own"}, ["", "requeue", "cancel"]),
        ({"PreemptMode": "GANG"}, {"own"}, ["", "", "cancel"]),
        ({"PreemptType": "preempt/partition_prio"}, set(), ["", "", ""]),
    ):
        limits = parse_limits(CONFIG | changes, "", qos)
        high, low, own = found = [preemption_of(name, limits) for name in names]
        assert (high.preempts, [each.mode for each in found]) == (preempted, modes)
        assert (low.grace_time, own.preempts_within) == (120, bool(preempted))


@pytest.mark.parametrize(
    "outputs",
    [("ClusterName=hpc Account=x",), ("", "normal|"), ("", "", "x||"), ("", "", "", "4|much")],
)
def test_unexpected_output_is_an_error(outputs):
    with pytest.raises(SlurmError, match="Slurm's limits are not printed as expected: "):
        parse_limits(CONFIG, *outputs)


def test_the_last_lists_serve_while_slurmdbd_is_down_or_slow(monkeypatch):
    state = {"now": 0, "takes": 0, "qos": None, "asked": 0}

    def run(command, _):
        if command[0] != "sacctmgr":
            return ASSOC_MGR if command[0] == "scontrol" else "4|1.000000\n"
        state["now"] += state["takes"]
        state["asked"] += 1
        if state["qos"] is None:
            raise SlurmError("sacctmgr failed")
        return qos_list({"Name": state["qos"]}) if "qos" in command else ""

    def read(**changes):
        state.update(changes)
        return set(module.read_limits(30).qos_rules) - {"half"}

    monkeypatch.setattr(module, "run", run)
    monkeypatch.setattr(module, "read_config", lambda _: CONFIG)
    monkeypatch.setattr(module, "monotonic", lambda: state["now"])
    monkeypatch.setattr(module, "_sacctmgr", module._Sacctmgr())
    with pytest.raises(SlurmError):
        read()
    assert read(qos="a") == read(qos=None) == {"a"}
    assert read(qos="b", takes=10) == read(qos="c", takes=0, asked=0, now=399) == {"b"}
    assert state["asked"] == 0
    assert read(now=400) == {"c"}


@pytest.mark.parametrize(
    ("version", "written", "count"),
    [
        ("24.11.5", "priorityflags=max_tres,no_normal_qos # NO_NORMAL_PART\n#PriorityFlags=", 1),
        ("24.11.5", "Include elsewhere", 4),
        ("24.11.5", None, 4),
        ("26.05.5", "PriorityFlags=NO_NORMAL_QOS", 4),
    ],
)
def test_slurm_conf_says_which_flags_an_older_scontrol_means(tmp_path, version, written, count):
    if written:
        (tmp_path / "slurm.conf").write_text(written)
    config = {"PriorityFlags": "NO_NORMAL_ALL", "SLURM_CONF": str(tmp_path / "slurm.conf")}
    flags = parse_weights(CONFIG | config | {"SLURM_VERSION": version}).flags - {"NO_NORMAL_ALL"}
    assert "NO_NORMAL_QOS" in flags
    assert len(flags) == count


def test_a_job_with_several_qos_has_its_highest_priority():
    rows = "7|90|1|2|3|4|5|70|-6|-8|cpu=1,gres/gpu=2|gpu\n7|20|1|2|3|4|5|0|-6|-8|cpu=3|gpu\n"
    assert parse_priorities(rows) == {(7, "gpu"): (90, 1, 2, 3, 4, 5, 70, 3, -6, 8)}
    with pytest.raises(SlurmError, match="sprio's output is not as expected: 'JOBID"):
        parse_priorities("JOBID PRIORITY")
