"""sacct's rows without a header, in each order that XDMoD has asked sites for."""

from zoneinfo import ZoneInfo

import pytest

from support import SAMPLES, exported, swhen
from swhen.jobs.job import State

T = 1_738_310_400  # 2025-01-31T08:00:00Z
TIMES = "submit,eligible,start,end,elapsed,exitcode"
JOB = f"account,group,gid,user,uid,{TIMES},state,nnodes,ncpus,reqcpus"
FIRST, LAST = "jobid,jobidraw,cluster,partition", "timelimit,nodelist,jobname"
ORDERS = {
    "oldest": f"jobid,cluster,partition,account,group,user,{TIMES},nnodes,ncpus,nodelist,jobname",
    "with states": f"jobid,cluster,partition,{JOB},{LAST}",
    "with raw ids": f"{FIRST},{JOB},reqmem,{LAST}",
    "6.0 to 8.6": f"{FIRST},{JOB},reqmem,reqgres,reqtres,{LAST}",
    "9.0": f"{FIRST},{JOB},reqmem,reqgres,reqtres,alloctres,{LAST}",
    "9.5": f"{FIRST},{JOB},reqmem,reqtres,alloctres,{LAST}",
    "10.0 to 11.0": f"{FIRST},qos,{JOB},reqmem,reqtres,alloctres,{LAST}",
}
RAN = {
    "jobid": "7_3",
    "jobidraw": "9",
    "cluster": "ash",
    "partition": "main",
    "qos": "normal",
    "account": "chem",
    "group": "staff",
    "gid": "50",
    "user": "ada",
    "uid": "501",
    "submit": "2025-01-31T08:00:00",
    "eligible": "2025-01-31T08:00:10",
    "start": "2025-01-31T08:00:30",
    "end": "2025-01-31T08:01:00",
    "elapsed": "00:00:30",
    "exitcode": "0:0",
    "state": "COMPLETED",
    "nnodes": "2",
    "ncpus": "64",
    "reqcpus": "8",
    "reqmem": "1Gc",
    "reqgres": "gpu:2",
    "reqtres": "cpu=8,mem=8G,node=1,gres/gpu=2",
    "alloctres": "cpu=64,mem=64G,node=2,gres/gpu=8",
    "timelimit": "3-00:00:00",
    "nodelist": "n[1-2]",
    "jobname": "fit",
}
NEVER_RAN = RAN | {
    "jobid": "5",
    "jobidraw": "5",
    "start": RAN["end"],
    "elapsed": "00:00:00",
    "state": "CANCELLED by 501",
    "reqgres": "",
    "reqtres": "",
    "alloctres": "",
    "timelimit": "UNLIMITED",
    "nodelist": "None assigned",
}


def log(release, *rows):
    return "\n".join("|".join(row[name] for name in ORDERS[release].split(",")) for row in rows)


@pytest.mark.parametrize("release", ORDERS)
@pytest.mark.parametrize("name", ["fit", "a|b", "1|2|3|4"])
@pytest.mark.parametrize("rows", [[RAN], [NEVER_RAN, RAN]], ids=["alone", "after a bare row"])
def test_it_reads_as_it_would_under_its_header(load, release, name, rows):
    text, zone = log(release, *(row | {"jobname": name} for row in rows)), ZoneInfo("UTC")
    jobs = load(text, zone=zone).jobs
    assert jobs == load(f"{ORDERS[release].replace(',', '|')}\n{text}", zone=zone).jobs
    assert [job.state for job in jobs] == [State.CANCELLED, State.COMPLETED][-len(rows) :]
    assert (jobs[-1].request.name, jobs[-1].submit, jobs[-1].wait) == (name, T, 20)


def test_what_was_asked_for_is_not_what_was_given(load):
    (job,) = load(SAMPLES / "logs/xdmod-9.5.txt").jobs
    assert (job.request.nodes, job.request.gpus, job.request.cpus) == (1, 1, 8)
    assert job.allocation[:2] == (64, 2)


@pytest.mark.parametrize(
    ("release", "zone", "hours"),
    [("9.5", None, 0), ("9.5", ZoneInfo("Europe/Paris"), 1), ("oldest", None, 9)],
)
def test_times_are_utc_where_xdmod_asks_for_that(tmp_path, saved, release, zone, hours):
    options = ["--db", tmp_path / "db", *(["--timezone", zone] if zone else [])]
    swhen("import", saved(log(release, RAN)), *options, env={"TZ": "Asia/Tokyo"})
    assert [int(row["submit"]) for row in exported(tmp_path / "db")] == [T - hours * 3600]
