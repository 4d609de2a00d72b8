"""What a replay makes of a site file, and what it refuses or warns of."""

import re
from datetime import UTC, datetime

import pytest

from swhen.evaluation.what_if.fair_share import FairShare
from swhen.jobs.errors import SwhenError
from swhen.jobs.units import DAY, HOUR
from swhen.sites.model import model_site
from swhen.sites.site_file import SiteFile

MONDAY = int(datetime(2024, 1, 1, tzinfo=UTC).timestamp())
TREE = [
    *("add account big Fairshare=6", "add account small Fairshare=2", "add account idle"),
    *("add account team Parent=big Fairshare=3", "add account folder Parent=big Fairshare=parent"),
    *("add user bin,daemon Account=team", "add user sys Account=big Fairshare=2"),
    *("add user games Account=folder Fairshare=4", "add user man Account=small Fairshare=3"),
    *("add user lp Account=small", "add user mail Account=small Fairshare=parent"),
    "add user news,sync Account=idle",
]
SSHARE = {
    "": {
        "root": (0, 1),
        "news": (0, 1),
        "sync": (0, 1),
        "sys": (54, 0.4),
        "games": (12, 0.7),
        "bin": (18, 0.5),
        "daemon": (6, 0.6),
        "lp": (5, 0.2),
        "mail": (10, 0.3),
        "man": (42, 0.1),
    },
    "NO_FAIR_TREE": {
        "root": (0, 1),
        "news": (0, 1),
        "sync": (0, 1),
        "sys": (45, 0.126209),
        "games": (10, 0.448972),
        "bin": (18, 0.205135),
        "daemon": (6, 0.281107),
        "lp": (6, 0.155029),
        "mail": (12, 0.248691),
        "man": (35, 0.183075),
    },
}
"""RawUsage and FairShare, as Slurm 22.05.8 showed them for that tree, by PriorityFlags."""


def modelled(partition=None, **keys):
    nodes = [{"count": 3, "partitions": ["a"]}]
    file = SiteFile(nodes=nodes, partitions={"a": partition or {}}, **keys)
    return model_site(file, "s", MONDAY)


def fair_share(*slurm):
    site = modelled(sacctmgr=TREE, slurm=list(slurm))
    shares = FairShare(site.limits, site.fair_share, MONDAY)
    return shares, {key[0]: shares.number_of(*key) for key in site.limits.associations}


@pytest.mark.parametrize("flags", SSHARE)
def test_fair_share_is_sshares(flags):
    shares, numbers = fair_share(f"PriorityFlags={flags}", "PriorityDecayHalfLife=0")
    for user, (usage, _) in SSHARE[flags].items():
        shares.charge(numbers[user], usage, 0)
    factors = shares.factors(1)
    expected = {user: factor for user, (_, factor) in SSHARE[flags].items()}
    assert {user: factors[n] for user, n in numbers.items()} == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("settings", "is_forgiven"),
    [
        (["PriorityDecayHalfLife=1-0"], True),
        (["PriorityDecayHalfLife=3-0"], False),
        (["PriorityDecayHalfLife=0", "PriorityUsageResetPeriod=daily"], True),
        (["PriorityDecayHalfLife=0", "PriorityUsageResetPeriod=weekly"], False),
    ],
)
def test_usage_decays_or_is_reset(settings, is_forgiven):
    """bin used three times what daemon does, two days before."""
    shares, numbers = fair_share(*settings)
    for user, billing, start in ("bin", 3, 0), ("daemon", 1, 2 * DAY):
        shares.factors(start)
        shares.charge(numbers[user], billing, start)
        shares.charge(numbers[user], -billing, start + HOUR)
    factors = shares.factors(2 * DAY + HOUR)
    assert (factors[numbers["bin"]] > factors[numbers["daemon"]]) == is_forgiven


@pytest.mark.parametrize(
    ("key", "line", "message"),
    [
        ("sacctmgr", "add qos a MaxTRESPerUsr=cpu=1", "knows no option MaxTRESPerUsr for a qos"),
        ("sacctmgr", "add qos a MaxJobsPU=many", "MaxJobsPerUser must be a whole number"),
        ("sacctmgr", "add qos a GrpTRES=4", "GrpTRES must be like cpu=64"),
        ("sacctmgr", "modify qos gpu set Priority=1", "there is no such qos"),
        ("sacctmgr", "modify qos normal Priority=1", "cannot follow 'Priority=1' there"),
        ("sacctmgr", "add user ada Account=lab", "there is no account 'lab'"),
        ("sacctmgr", "add account lab QOS=gpu", "there is no QOS 'gpu'"),
        ("sacctmgr", "modify account root set Parent=root", "cannot be under itself"),
        ("slurm", "PriorityWeightAge=1e3", "PriorityWeightAge must be a whole number"),
        ("slurm", "PriorityWeightTRES=gres/gpu", "PriorityWeightTRES must be like CPU=1"),
        ("slurm", "PriorityType=fifo", "PriorityType must be one of"),
        ("slurm", "PriorityMaxAge=a week", "a time must be MIN"),
        ("sacctmgr", "add account lab Parent=", "there is no account ''"),
        ("scontrol", "create reservation StartTime=now Duration=61 Flags=hourly", "it repeats"),
        ("scontrol", "create res Reservation=r StartTime=now Nodes=n1", "needs a StartTime, and"),
        ("scontrol", "create reservation StartTime=now Duration=9 Nodes=n7", "no node 'n7'"),
        ("scontrol", "create reservation StartTime=now Duration=9 NodeCnt=4", "3 nodes for it"),
    ],
)
def test_a_bad_line_is_refused_with_the_cause(key, line, message):
    with pytest.raises(SwhenError, match=f"^site s: .*{re.escape(message)}"):
        modelled(**{key: [line]})


def test_a_partitions_qos_must_exist():
    with pytest.raises(SwhenError, match=r"partitions\.a: no sacctmgr command adds the QOS 'gpu'"):
        modelled({"QOS": "gpu"})


def test_all_that_a_replay_does_not_follow_is_named():
    site = modelled(
        {"MaxTim": 5, "ExclusiveUser": True},
        slurm=["PriorityWeightFairShar=9", "TopologyPlugin=topology/tree", "GresTypes=gpu"],
        sacctmgr=["add qos a MaxJobsPU=1", "delete qos a"],
        scontrol=["update NodeName=n1 State=drain Reason=x"],
        unmodelled=["JobSubmitPlugins=lua"],
    )
    assert site.unmodelled == (
        *("JobSubmitPlugins=lua", "PriorityWeightFairShar", "TopologyPlugin"),
        *("MaxTim of partition a", "ExclusiveUser=YES of partition a"),
        *("scontrol update NodeName=n1 State=drain Reason=x", "sacctmgr delete qos a"),
        "any limit of a QOS or an association, as AccountingStorageEnforce lacks `limits`",
    )


def test_a_repeating_reservation_has_all_its_turns_in_the_logs_time():
    line = "create reservation StartTime=2030-01-07T09:00 Duration=60 NodeCnt=2 Flags=weekday"
    turns = modelled(scontrol=[line]).during(MONDAY, MONDAY + 40 * DAY).site.reservations
    weekdays = [day for day in range(40) if day % 7 < 5]
    assert [turn.start for turn in turns] == [MONDAY + day * DAY + 9 * HOUR for day in weekdays]
    assert {(turn.node_list, turn.flags) for turn in turns} == {("n[1-2]", ())}
