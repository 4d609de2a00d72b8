"""Time a replay beside AccaSim's, or measure how a replay's memory grows with its jobs.

It is EASY on one pool, or with `--nodes` the scheduler model on the site that `swhen site` drafts
from the log. `speed` needs the `benchmarks` extra. Each exits with status 1 if its bar is missed.
"""

import argparse
import collections
import collections.abc
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import islice, pairwise
from pathlib import Path

from swhen.dispatch.settings import Settings
from swhen.evaluation.simulation.results import ReplayResult
from swhen.evaluation.simulation.scenario import (
    OrderingPolicy,
    PlacementPolicy,
    RunTimeSource,
    Scenario,
    SiteScenario,
)
from swhen.evaluation.simulation.trace import Trace
from swhen.evaluation.what_if.comparison import SiteComparison
from swhen.evaluation.what_if.runner import run_on_site
from swhen.evaluation.what_if.workload import Workload, first_arrival
from swhen.history.formats import read_log
from swhen.sites.model import model_site
from swhen.sites.site_file import read_site_file

ROUNDS = 3
SPEED_BAR, SPEED_BAR_ON_NODES = 30, 1
MEMORY_BAR = 1.25
"""A job of the later half may take this many times the memory of one of the earlier half."""


def speed(log, folder, site):
    """Both simulate one SWF file, timed in CPU seconds. AccaSim reads it as it goes."""
    collections.Mapping = collections.abc.Mapping  # AccaSim uses the name that Python 3.10 dropped.
    from accasim.base.allocator_class import FirstFit
    from accasim.base.scheduler_class import EASYBackfilling
    from accasim.base.simulator_class import Simulator

    trace = Trace.of(*read_log(log))
    cpus, swf, system = trace.machines[0].cpus, folder / "jobs.swf", folder / "system.json"
    records = (
        f"{number} {job.time} 0 {job.run_time} {job.cpus} -1 1 {job.cpus} {job.limit} "
        f"1 1 {job.request.user or 1} {job.request.account or 1} 1 1 1 -1 -1"
        for number, job in enumerate(trace.arrivals, start=1)
    )
    swf.write_text("\n".join([f"; MaxProcs: {cpus}", *records, ""]))
    cores = read_site_file(site).nodes[0].cpus if site else 1
    node = {"core": cores, "mem": 1000 * cores}
    nodes = {"groups": {"node": node}, "resources": {"node": cpus // cores}}
    system.write_text(json.dumps(nodes | {"equivalence": {"processor": {"core": 1}}}))

    reading, ours, theirs = [], [], []
    for _ in range(1 if site else ROUNDS):
        if site:
            figures = timed(ours, on_nodes, timed(reading, read_log, swf)[0], site)
        else:
            figures = timed(ours, pooled, timed(reading, lambda: Trace.of(*read_log(swf))))
        scheduler = EASYBackfilling(FirstFit())
        quiet = {"scheduling_output": False, "LOG_LEVEL": "WARNING"}
        peer = Simulator(str(swf), str(system), scheduler, RESULTS_FOLDER_PATH=str(folder), **quiet)
        timed(theirs, peer.start_simulation)
    reading, ours, theirs = min(reading), min(ours), min(theirs)

    print(f"swhen: {figures.jobs / ours:,.0f} jobs/s, mean wait {figures.mean_wait:,.0f} s")
    waits = peer.mapper.wtimes
    print(f"AccaSim: {len(waits) / theirs:,.0f} jobs/s, mean wait {sum(waits) / len(waits):,.0f} s")
    bar = SPEED_BAR_ON_NODES if site else SPEED_BAR
    print(f"{theirs / ours:.1f} times the rate")
    print(f"{theirs / (reading + ours):.1f} times with swhen's reading of the log (bar: {bar})")
    return theirs / (reading + ours) < bar


def pooled(trace):
    easy = Scenario(OrderingPolicy.EASY, RunTimeSource.LIMITS, PlacementPolicy.FIRST, Settings())
    return ReplayResult.of(trace, easy).figures


def on_nodes(jobs, site):
    sites = {"draft": model_site(read_site_file(site), "draft", first_arrival(jobs))}
    workload = Workload.of(jobs, sites["draft"])
    slurm = OrderingPolicy.SLURM, RunTimeSource.LIMITS, PlacementPolicy.FIRST
    schedule = run_on_site(workload, sites, SiteScenario(*slurm, site="draft"))
    return SiteComparison.of("", workload, sites, [schedule]).figures[0]


def timed(seconds, function, *arguments):
    began = time.process_time()
    result = function(*arguments)
    seconds.append(time.process_time() - began)
    return result


def memory(log, folder, site):
    """The peak of `swhen replay` on the first hundredth, the first half and all of the log."""
    with log.open("rb") as file:
        size = sum(1 for _ in file)
        points = []
        for lines in size // 100, size // 2, size:
            file.seek(0)
            with (folder / "part.swf").open("wb") as part:
                part.writelines(islice(file, lines))
            points.append(peak(folder / "part.swf", site))
            print(f"{points[-1][0]:,} jobs: {points[-1][1] / 2**20:,.0f} MiB")
    earlier, later = ((b[1] - a[1]) / (b[0] - a[0]) for a, b in pairwise(points))
    print(f"{earlier:,.0f} bytes a job in the earlier half, and {later:,.0f} in the later")
    return later > MEMORY_BAR * earlier


def peak(log, site):
    """The jobs replayed, and the most bytes resident."""
    how = ["--site", site] if site else ["--policy", "easy"]
    command = [sys.executable, "-m", "swhen", "replay", log, *how, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        jobs = json.load(child.stdout)["jobs"]
        return jobs, os.wait4(child.pid, 0)[2].ru_maxrss * 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["speed", "memory"])
    parser.add_argument("log", type=Path, help="in the Standard Workload Format")
    parser.add_argument("--nodes", action="store_true", help="on the scheduler model")
    parser.add_argument("--lines", type=int, help="take only the log's first so many")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, opened = Path(name), gzip.open if arguments.log.suffix == ".gz" else open
        log, site = folder / "log.swf", folder / "draft.toml" if arguments.nodes else None
        with opened(arguments.log, "rb") as whole, log.open("wb") as part:
            part.writelines(islice(whole, arguments.lines))
        if site:
            site.write_bytes(subprocess.check_output([sys.executable, "-m", "swhen", "site", log]))
        return {"speed": speed, "memory": memory}[arguments.measure](log, folder, site)


if __name__ == "__main__":
    sys.exit(main())
