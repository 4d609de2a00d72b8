"""Rights and limits: swhen refuses a job just when real Slurm refuses it or never starts it."""

import getpass

import pytest

from real_slurm import real_slurm
from scheduler.random_jobs import QUICK, YEAR, outcomes_on_slurm
from swhen.jobs.sbatch import parse_submission
from swhen.sites.site_file import Nodes, SiteFile
from swhen.slurm.limits import read_limits
from swhen.slurm.site_description import read_site
from verdicts import allocation, demand_of, objection

PARTITIONS = {
    "main": {"Default": "YES", "MaxTime": 60, "MaxNodes": 2},
    "small": {"QOS": "small"},
    "science": {"AllowAccounts": "science"},
    "lab": {"AllowAccounts": "lab1", "DenyQos": "brief"},
    "booked": {"ReqResv": "YES"},
    "closed": {"State": "DRAIN"},
}
QOS = {
    "small": "MaxTRESPerJob=cpu=2",
    "over": "MaxTRESPerJob=cpu=4 Flags=OverPartQOS",
    "long": "MaxWall=600 Flags=PartitionTimeLimit",
    "wide": "Flags=PartitionMaxNodes",
    "brief": "MaxWall=10",
    "gpus": "MaxTRESPerUser=gres/gpu=1",
    "thin": "MaxTRESPerNode=cpu=2",
    "big": "MinTRESPerJob=cpu=2",
    "few": "MaxSubmitJobsPerUser=3",
    "minutes": "MaxTRESMinsPerJob=cpu=60",
}
SITE = SiteFile(
    nodes=[Nodes(count=3, gres={"gpu:a100": 2, "shard": 8}, partitions=list(PARTITIONS))],
    partitions={name: {"DefMemPerCPU": 100} | each for name, each in PARTITIONS.items()},
    licenses={"matlab": 2},
    slurm=["AccountingStorageEnforce=associations,limits,qos", "MaxArraySize=10", QUICK],
    sacctmgr=[
        *(f"add qos {name} {settings}" for name, settings in QOS.items()),
        "add qos secret",
        "add account science,arts",
        "add account lab1 parent=science GrpTRES=cpu=6",
        f"add user $USER account=lab1,arts qos=normal,{','.join(QOS)} defaultqos=normal",
        "modify user $USER set defaultaccount=lab1",
    ],
)


@pytest.fixture(scope="module")
def cluster(needs_real_slurm):
    with real_slurm(site=SITE, synthetic=False) as slurm:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("SLURM_CONF", slurm.env["SLURM_CONF"])
            known = read_site(60), read_limits(60)
        yield slurm, *known


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-A LAB1 -p lab", ""),
        ("-A arts -p lab", "not open to account arts"),
        ("-A law", "no association"),
        ("-p science", None),
        ("-q secret", "may not use QOS secret"),
        ("-q nope", "there is no QOS"),
        ("-q brief -p lab", "not open to QOS brief"),
        ("-q brief,normal -t 30", None),
        ("-q BRIEF", ""),
        ("-q brief -t 11", "at most 0:10:00"),
        ("-q brief -t 30 --time-min=5", "at most 0:10:00"),
        ("-t 61", "a time limit of at most 1:00:00"),
        ("-q long -t 300", ""),
        ("-q long", ""),
        ("-N 3", "at most 2 nodes"),
        ("-q wide -N 3", ""),
        ("-p small -n 3", "QOS small allows a job at most 2 CPUs"),
        ("-p small -n 3 -q over", ""),
        ("-p small --exclusive", "QOS small allows a job at most 2 CPUs"),
        ("-q gpus --gpus=2", "this job alone needs 2"),
        ("-n 7", "account lab1 allows at most 6 CPUs"),
        ("-N 2 -n 7 -A arts", ""),
        ("-q thin -N 1 -n 3", "at most 2 CPUs on a node"),
        ("-q thin -n 4", None),
        ("-q big", "no fewer than 2 CPUs"),
        ("-q minutes -n 2 -t 31", "60 cpu minutes"),
        ("-q minutes -n 2", None),
        ("-q few -a 1-4", "3 jobs in the queue"),
        ("-a 10", "below 10"),
        ("-L matlab:3", "2 matlab licences"),
        ("-L ansys", "there is no licence"),
        ("--reservation=nope", "there is no reservation"),
        ("-p booked", "only for jobs with a reservation"),
        ("-p closed", "takes no new jobs"),
        ("--gres=shard:3", ""),
        ("--gres=shard:4", ""),
        ("--gres=shard:5", "on one GPU"),
        ("--prefer=nope", "of --prefer"),
        ("--gres=shard:9", "no node with 9 or more"),
    ],
)
def test_swhen_refuses_what_slurm_does(cluster, options, words):
    """Where `words` is None, the answer depends on Slurm's release."""
    slurm, site, limits = cluster
    arguments = [*options.split(), "--wrap=sleep 60"]
    [(truth, said)] = outcomes_on_slurm(slurm, [arguments])
    submission = parse_submission(arguments, {})._replace(user=getpass.getuser())
    reason = objection(submission, site, limits)
    assert bool(reason) is (truth.tres is None), reason or said
    assert words is None or (words in reason if words else not reason)
    if truth.tres:
        assert allocation(submission, site, limits).items() >= truth.tres.items()
        limit = demand_of(submission, site, limits).time_limit
        assert (limit or YEAR) == (truth.time_limit or YEAR)
