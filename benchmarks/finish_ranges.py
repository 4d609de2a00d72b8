"""How often the ranges of run times and finishes hold, on the later half of a log.

    python benchmarks/finish_ranges.py LOG [--predictions CSV]

A sample of jobs is asked about at submission, and others when they have run for a share of their
limits. With the CSV of `swhen backtest LOG --predictions`, the finish at submission is scored too.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path
from random import Random

import numpy as np

from swhen.advice.ranges import with_ranges
from swhen.history.formats import read_log
from swhen.history.readers.log import Hints
from swhen.jobs.curve import HORIZONS, WaitCurve
from swhen.jobs.forecast import Forecast, RunTime, Status
from swhen.runtime.distribution import run_time_at
from swhen.runtime.draws import RunTimeDraws

SHARES_OF_LIMIT = (0, 0.05, 0.25, 0.6)
SAMPLE = 3000


def questions(jobs):
    """When each is asked, the share of its limit that it has run, and the job."""
    for share in SHARES_OF_LIMIT:
        ages = ((job, int(share * (job.request.time_limit or 0))) for job in jobs)
        lasting = [(job, age) for job, age in ages if not share or 0 < age < job.run_time]
        for job, age in Random(0).sample(lasting, min(SAMPLE, len(lasting))):
            yield job.start + age if share else job.submit, share, job


def forecast_of(job, row):
    curve = WaitCurve(tuple(float(row[f"p_{horizon}"]) for horizon in HORIZONS))
    median = round(float(row["run_time"]))
    return Forecast(Status.OK, job.submit, "", job.request, curve, RunTime(median, median))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("log", type=Path)
    parser.add_argument("--predictions", type=Path)
    args = parser.parse_args()
    jobs = [job for job in read_log(args.log, Hints())[0] if job.run_time is not None]
    asked = sorted(questions(jobs[len(jobs) // 2 :]), key=lambda question: question[:2])
    rows = {}
    if args.predictions:
        wanted = {str(job.job_id) for _, share, job in asked if not share}
        with args.predictions.open(newline="") as file:
            rows = {int(r["job_id"]): r for r in csv.DictReader(file) if r["job_id"] in wanted}

    to_end = sorted(jobs, key=lambda job: -job.end)
    draws, held = RunTimeDraws(), defaultdict(list)
    for now, share, job in asked:
        while to_end and to_end[-1].end < now:
            draws.learn(to_end.pop())
        low, high = run_time_at((0.1, 0.9), draws, job.request, now - job.start if share else 0)
        held[f"run time, {share:.0%} of the limit in"].append(
            (job.run_time < low, job.run_time <= high)
        )
        if not share and job.job_id in rows:
            ends = with_ranges(forecast_of(job, rows[job.job_id]), draws).finish_range
            if ends and ends.high:
                held["finish, at submission"].append((job.end < ends.low, job.end <= ends.high))
    for name, outcomes in sorted(held.items()):
        early, within = np.mean(outcomes, axis=0)
        print(f"{name:32} {len(outcomes):5} jobs: {early:4.0%} by 10%, {within:4.0%} by 90%")


if __name__ == "__main__":
    main()
