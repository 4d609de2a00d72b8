"""The daemon and its trainer at a large site: memory, and calls to slurmctld.

A synthetic history is repeated to fill a year, and a sandbox's Slurm is given the pending jobs.
Then jobs come and go while more and more users ask. Needs root, to ask as many users.
"""

import argparse
import multiprocessing
import os
import random
import re
import subprocess
import threading
import time

import psutil

from swhen.client import Client, Submission
from swhen.evaluation.synthetic import synthesize
from swhen.history.store import open_store
from swhen.jobs.units import DAY
from swhen.sandbox.sandbox import Sandbox, open_sandbox

DEFAULTS = {"slurm": {"poll_seconds": 15, "describe_seconds": 60, "stale_seconds": 180}}
FIRST_UID = 60_000
ARRAY = 1000


def fill_history(sandbox: Sandbox, count: int) -> None:
    """Copies of one year, each with users, names and ids of its own."""
    year = synthesize(sandbox.cluster.site, 365, seed=1, end=int(time.time()) - DAY)
    year = [job for job in year if job.state.is_over]

    def copy(number: int):
        job, round_ = year[number // rounds], number % rounds
        user, name = f"{job.request.user}{round_}", f"{job.request.name}-{number % 50_000}"
        request = job.request._replace(user=user, name=name, work_dir=f"/home/{user}/{name}")
        return job._replace(job_id=10**6 + number, request=request)

    rounds = -(-count // len(year))
    with open_store(sandbox.db) as store:
        store.jobs.add(map(copy, range(len(year) * rounds - count, len(year) * rounds)))


def slurm(sandbox: Sandbox, *command: str) -> str:
    return subprocess.check_output(command, env=sandbox.environment, text=True)


def submit(sandbox: Sandbox, *options: str) -> str:
    limit = f"-t{random.randint(5, 900)}"
    sbatch = "sbatch", "--parsable", "--output=/dev/null", limit, *options
    return slurm(sandbox, *sbatch, "--wrap", "sleep 99999").strip()


def reads_of_slurmctld(sandbox: Sandbox) -> int:
    """By slurmctld's own count."""
    found = re.findall(r"REQUEST_\w+_INFO\w* .*?count:(\d+)", slurm(sandbox, "sdiag"))
    return sum(map(int, found))


def ask(address: str, uid: int, until: float) -> int:
    with Client(address, timeout=60) as client:  # Load what a call needs while it can be read.
        client.forecast(Submission())
        client.pending_jobs()
    os.setuid(uid)
    answers = 0
    with Client(address, timeout=60) as client:
        while time.time() < until:
            answers += bool(
                client.forecast(Submission(time_limit=random.randint(1, 900) * 60)).wait
            )
            client.pending_jobs()
            time.sleep(1)
    return answers


class Peaks(threading.Thread):
    """The most resident memory of the trainer, and of all else that the daemon runs, in MB."""

    def __init__(self, pid: int) -> None:
        super().__init__(daemon=True)
        self.process, self.trainer, self.rest, self.now = psutil.Process(pid), 0.0, 0.0, 0.0

    def run(self) -> None:
        while self.process.is_running():
            try:
                family = [self.process, *self.process.children()]
                sizes = [(each.nice() > 0, each.memory_full_info().pss / 1e6) for each in family]
            except psutil.Error:
                continue
            self.now = sum(size for is_low, size in sizes if not is_low)
            self.trainer = max([self.trainer, *(size for is_low, size in sizes if is_low)])
            self.rest = max(self.rest, self.now)
            time.sleep(0.5)


def soak(sandbox: Sandbox, peaks: Peaks, users: int, seconds: float) -> None:
    until, before, sizes = time.time() + seconds, reads_of_slurmctld(sandbox), []
    with multiprocessing.get_context("spawn").Pool(users, maxtasksperchild=1) as pool:
        questions = [(sandbox.address, FIRST_UID + user, until) for user in range(users)]
        answers, last = pool.starmap_async(ask, questions, chunksize=1), None
        while time.time() < until:
            latest = submit(sandbox, "--array=1-100")
            if last:
                slurm(sandbox, "scancel", last)
            last = latest
            sizes.append(peaks.now)
            time.sleep(10)
        slurm(sandbox, "scancel", last)
        reads = (reads_of_slurmctld(sandbox) - before) / seconds * 60
        print(
            f"{users:3} users: {sum(answers.get()):6,} answers, {reads:4.1f} reads of slurmctld"
            f" a minute, {sorted(sizes)[len(sizes) // 2]:4.0f} MB",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--history", type=int, default=3_000_000)
    parser.add_argument("--pending", type=int, default=50_000)
    parser.add_argument("--minutes", type=float, default=5, help="of each part of the soak")
    arguments = parser.parse_args()
    with open_sandbox(4, settings=DEFAULTS, synthetic=False) as sandbox:
        first = psutil.Process(sandbox.cluster.pids["swhend"])
        first.terminate()
        first.wait()
        fill_history(sandbox, arguments.history)
        submit(sandbox, "-N4", "--exclusive", "-t2-0")
        for _ in range(arguments.pending // ARRAY):
            submit(sandbox, f"--array=1-{ARRAY}", f"-N{random.randint(1, 4)}")

        began = time.time()
        sandbox.start_daemon(DEFAULTS, waits=False)
        peaks = Peaks(sandbox.cluster.pids["swhend"])
        peaks.start()
        with Client(sandbox.address, timeout=60) as client:
            while not sandbox.has_read_the_queue():
                time.sleep(2)
            print(f"read the queue after {time.time() - began:.0f} s", flush=True)
            while not (status := client.status()).gives_odds or status.is_training:
                time.sleep(2)
        print(
            f"trained after {time.time() - began:.0f} s, with {status.history_jobs:,} jobs stored"
            f" in {status.history_bytes / 1e6:.0f} MB and {status.pending_jobs:,} pending",
            flush=True,
        )
        for users in 1, 30, 1:
            soak(sandbox, peaks, users, arguments.minutes * 60)
        print(f"peaks: the daemon {peaks.rest:.0f} MB, its trainer {peaks.trainer:.0f} MB")


if __name__ == "__main__":
    main()
