"""What importing costs in each format, against a peer that only splits the file into records.

The jobs are invented. Each format is imported at two sizes, to show that memory stays flat.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

SACCT = "JobID|User|Partition|Submit|Eligible|Start|End|Timelimit|ReqTRES|NodeList|State|JobName"
CSV = "job_id,user,partition,submit_time,wait_time,run_time,wallclock_req,processors_req,state"
PEERS = {
    "sacct": "import csv; [0 for _ in csv.reader(open(path), delimiter='|')]",
    "json": "import json; [0 for row in open(path) if len(row) > 20 and json.loads(row[:-2])]",
    "jobcomp": "[0 for line in open(path) if dict(word.split('=', 1) for word in line.split())]",
    "csv": "import csv; [0 for _ in csv.DictReader(open(path))]",
    "parquet": "from pyarrow.parquet import ParquetFile as File\n"
    "[len(batch.to_pylist()) for batch in File(path).iter_batches()]",
    "swf": "[0 for line in open(path) if list(map(int, line.split()))]",
}


def lines(kind: str, count: int) -> Iterator[str]:
    chance = random.Random(1)
    yield {"sacct": SACCT + "\n", "csv": CSV + "\n", "json": '{ "jobs": [\n'}.get(kind, "")
    for job in range(1, count + 1):
        user, cpus = chance.randrange(200), 2 ** chance.randrange(8)
        submit, wait, run = 1_700_000_000 + 10 * job, chance.randrange(9999), chance.randrange(3600)
        times = submit, submit, submit + wait, submit + wait + run
        a, b, c, d = (time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(each)) for each in times)
        tres = f"cpu={cpus},mem={cpus}G,node=1"
        if kind == "sacct":
            yield f"{job}|u{user}|main|{a}|{b}|{c}|{d}|01:00:00|{tres}|n1|COMPLETED|fit\n"
        elif kind == "csv":
            yield f"{job},u{user},main,{a},{wait}.0,{run}.0,3600.0,{cpus},COMPLETED\n"
        elif kind == "swf":
            yield f"{job} {submit} {wait} {run} {cpus} -1 -1 {cpus} 3600 -1 1 {user} 1 1 1 1 0 0\n"
        elif kind == "jobcomp":
            yield (
                f"JobId={job} UserId=u{user}(1) GroupId=g(1) Name=fit JobState=COMPLETED"
                f" Partition=main TimeLimit=60 StartTime={c} EndTime={d} NodeList=n1 Tres={tres}"
                f" SubmitTime={a} EligibleTime={b}\n"
            )
        else:
            record = {
                "job_id": job,
                "user": f"u{user}",
                "nodes": "n1",
                "state": {"current": ["COMPLETED"]},
                "time": dict(zip(("submission", "eligible", "start", "end"), times, strict=True)),
                "tres": {"requested": [{"type": "cpu", "name": "", "count": cpus}]},
            }
            yield json.dumps(record) + (",\n" if job < count else " \n]}\n")


def write(kind: str, count: int, path: Path) -> None:
    with path.open("w") as file:
        file.writelines(lines("csv" if kind == "parquet" else kind, count))
    if kind == "parquet":
        code = "from pyarrow import csv, parquet; parquet.write_table(csv.read_csv(path), path)"
        run("-c", f"path = {str(path)!r}\n{code}")


def run(*arguments: object) -> tuple[float, float]:
    """Python's CPU seconds, and its peak memory in MB."""
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=200_000)
    count = parser.parse_args().jobs
    print(f"format   jobs/CPU s  times the peer  MB at {count // 10:,} and {count:,} jobs")
    for kind, peer in PEERS.items():
        with tempfile.TemporaryDirectory() as folder:
            costs = []
            for jobs in (count // 10, count):
                write(kind, jobs, path := Path(folder, "log"))
                costs.append(run("-m", "swhen", "import", path, "--db", Path(folder, f"{jobs}")))
            (_, small), (seconds, large) = costs
            ratio = seconds / run("-c", f"path = {str(path)!r}\n{peer}")[0]
        print(f"{kind:8} {count / seconds:10,.0f} {ratio:15.1f} {small:12.0f} {large:11.0f}")


if __name__ == "__main__":
    main()
