"""Time an EASY replay beside AccaSim's, or measure how a replay's memory grows with its jobs.

`speed` needs the `benchmarks` extra. Each exits with status 1 if its bar is missed.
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
)
from swhen.evaluation.simulation.trace import Trace
from swhen.history.formats import read_log

ROUNDS = 3
SPEED_BAR = 30
MEMORY_BAR = 1.25
"""A job of the later half may take this many times the memory of one of the earlier half."""


def speed(log, folder):
    """Both simulate one SWF file, timed in CPU seconds. AccaSim reads it as it goes."""
    collections.Mapping = collections.abc.Mapping  # AccaSim uses the name that Python 3.10 dropped.
    from accasim.base.allocator_class import FirstFit
    from accasim.base.scheduler_class import EASYBackfilling
    from accasim.base.simulator_class import Simulator

    trace = Trace.of(*read_log(log))
    cpus, swf, system = trace.machines[0].cpus, folder / "jobs.swf", folder / "system.json"
    records = (
        f"{number} {job.time} 0 {job.run_time} {job.cpus} -1 1 {job.cpus} {job.limit} "
        "1 1 1 1 1 1 1 -1 -1"
        for number, job in enumerate(trace.arrivals, start=1)
    )
    swf.write_text("\n".join([f"; MaxProcs: {cpus}", *records, ""]))
    nodes = {"groups": {"node": {"core": 1, "mem": 1000}}, "resources": {"node": cpus}}
    system.write_text(json.dumps(nodes | {"equivalence": {"processor": {"core": 1}}}))

    easy = Scenario(OrderingPolicy.EASY, RunTimeSource.LIMITS, PlacementPolicy.FIRST, Settings())
    reading, ours, theirs = [], [], []
    for _ in range(ROUNDS):
        trace = timed(reading, lambda: Trace.of(*read_log(swf)))
        figures = timed(ours, ReplayResult.of, trace, easy).figures
        scheduler = EASYBackfilling(FirstFit())
        quiet = {"scheduling_output": False, "LOG_LEVEL": "WARNING"}
        peer = Simulator(str(swf), str(system), scheduler, RESULTS_FOLDER_PATH=str(folder), **quiet)
        timed(theirs, peer.start_simulation)
    reading, ours, theirs = min(reading), min(ours), min(theirs)

    print(f"swhen: {figures.jobs / ours:,.0f} jobs/s, mean wait {figures.mean_wait:,.0f} s")
    waits = peer.mapper.wtimes
    print(f"AccaSim: {len(waits) / theirs:,.0f} jobs/s, mean wait {sum(waits) / len(waits):,.0f} s")
    print(f"{theirs / ours:.0f} times the rate (bar: {SPEED_BAR})")
    print(f"{theirs / (reading + ours):.0f} times with swhen's reading of the log")
    return theirs / ours < SPEED_BAR


def timed(seconds, function, *arguments):
    began = time.process_time()
    result = function(*arguments)
    seconds.append(time.process_time() - began)
    return result


def memory(log, folder):
    """The peak of `swhen replay` on the first hundredth, the first half and all of the log."""
    with (gzip.open if log.suffix == ".gz" else open)(log, "rb") as file:
        size = sum(1 for _ in file)
        points = []
        for lines in size // 100, size // 2, size:
            file.seek(0)
            with (folder / "part.swf").open("wb") as part:
                part.writelines(islice(file, lines))
            points.append(peak(folder / "part.swf"))
            print(f"{points[-1][0]:,} jobs: {points[-1][1] / 2**20:,.0f} MiB")
    earlier, later = ((b[1] - a[1]) / (b[0] - a[0]) for a, b in pairwise(points))
    print(f"{earlier:,.0f} bytes a job in the earlier half, and {later:,.0f} in the later")
    return later > MEMORY_BAR * earlier


def peak(log):
    """The jobs replayed, and the most bytes resident."""
    command = [sys.executable, "-m", "swhen", "replay", log, "--policy", "easy", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        jobs = json.load(child.stdout)["jobs"]
        return jobs, os.wait4(child.pid, 0)[2].ru_maxrss * 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["speed", "memory"])
    parser.add_argument("log", type=Path, help="in the Standard Workload Format")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        return {"speed": speed, "memory": memory}[arguments.measure](arguments.log, Path(folder))


if __name__ == "__main__":
    sys.exit(main())
