"""Notes and `swhen` while four clients ask all that they may, with a large array pending.

A sandbox's Slurm gets the array and its dependants. Each client is another user, and asks again
20 ms after it is refused. The plugin has its default deadline. Needs root, to be those users.
"""

import argparse
import multiprocessing
import os
import pwd
import random
import statistics
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from plugin_overhead import DAEMON_DEFAULTS, sbatch, some_request

from swhen.client import Client, RefusedError, Submission
from swhen.history.store import open_store
from swhen.sandbox.sandbox import Sandbox, open_sandbox

OWNER, FIRST_UID = "games", 60_000
"""The array's owner is the client that lists its jobs."""


def some_submission(seeded: random.Random) -> Submission:
    return Submission(nodes=seeded.randint(1, 4), time_limit=60 * seeded.randint(5, 900))


QUESTIONS = {
    "batches": lambda client, rng: client.forecasts([some_submission(rng) for _ in range(100)]),
    "advice": lambda client, rng: client.advise(some_submission(rng)._replace(max_nodes=4)),
    "listings": lambda client, rng: client.pending_jobs(),
    "forecasts": lambda client, rng: client.forecast(some_submission(rng)),
}


def ask(address: str, kind: str, uid: int, until: float) -> Counter:
    seeded, outcomes = random.Random(uid), Counter()
    with Client(address, timeout=60) as client:  # Load what a call needs while it can be read.
        QUESTIONS[kind](client, seeded)
    os.setuid(uid)
    with Client(address, timeout=60) as client:
        while time.time() < until:
            try:
                QUESTIONS[kind](client, seeded)
                outcomes["answered"] += 1
            except RefusedError as error:
                outcomes[error.code] += 1
                time.sleep(0.02)
    return outcomes


def submit(sandbox: Sandbox, user: str, *options: str) -> str:
    command = ["sbatch", "--parsable", "-o/dev/null", "-D/", *options, "--wrap=sleep 9999"]
    return subprocess.check_output(command, env=sandbox.environment, text=True, user=user).strip()


def cpu_seconds(sandbox: Sandbox) -> float:
    """Of the daemon, its workers and the commands that they have run."""
    daemon, seconds = psutil.Process(sandbox.cluster.pids["swhend"]), 0.0
    for process in daemon, *daemon.children():
        with suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])
    return seconds


def take_in(sandbox: Sandbox, tasks: int) -> str:
    """From its submission until it has a finish, is stored, and the daemon is idle again."""
    before, began = cpu_seconds(sandbox), time.monotonic()
    array = submit(sandbox, OWNER, f"--array=1-{tasks}", "-t10")
    with Client(sandbox.address) as client, open_store(sandbox.db) as store:
        while client.status().pending_jobs < tasks or not any(
            job.array_id == int(array) for job in store.jobs.unfinished()
        ):
            time.sleep(1)
        while not (outlook := client.pending_jobs(OWNER).jobs):
            time.sleep(1)
    assert (outlook[0].tasks_pending, bool(outlook[0].finish)) == (tasks, True), outlook
    time.sleep(2)
    print(
        f"taking in {tasks:,} tasks: {cpu_seconds(sandbox) - before:.2f} s of CPU, which is all"
        f" that the daemon did in {time.monotonic() - began:.0f} s"
    )
    return array


def listing_seconds(sandbox: Sandbox) -> float:
    """`swhen` for the array's owner, but asked by root, who asks too seldom to be refused."""
    command = [Path(sys.executable).with_name("swhen"), "jobs", "--user", OWNER]
    began = time.perf_counter()
    said = subprocess.check_output(command, env=sandbox.environment, text=True)
    assert len(said.splitlines()) > 100, said
    return time.perf_counter() - began


def measure(sandbox: Sandbox, what: str, seconds: float) -> None:
    seeded, until, before = random.Random(1), time.time() + seconds, cpu_seconds(sandbox)
    notes, listings = [], []
    while time.time() < until:
        for _ in range(150):
            notes.append(
                "swhen: likely" in sbatch(sandbox, "--test-only", *some_request(seeded))[1]
            )
            time.sleep(seeded.uniform(0, 0.06))
        listings.append(listing_seconds(sandbox))
    print(
        f"{what}: {sum(notes):,} of {len(notes):,} notes ({statistics.fmean(notes):.1%});"
        f" swhen took {statistics.median(listings):.2f} s, and at most {max(listings):.2f} s"
        f" in {len(listings)} calls; the daemon used"
        f" {(cpu_seconds(sandbox) - before) / seconds:.0%} of a core;"
        f" load average {os.getloadavg()[0]:.1f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=50_000)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    settings = [f"MaxArraySize={options.tasks + 1}"]
    with open_sandbox(4, slurm_settings=settings, settings=DAEMON_DEFAULTS) as sandbox:
        submit(sandbox, "root", "-N4", "--exclusive", "-t900")
        with Client(sandbox.address) as client:
            while not (status := client.status()).running_jobs or status.is_training:
                time.sleep(1)
            array = take_in(sandbox, options.tasks)
            for _ in range(100):
                submit(sandbox, OWNER, f"--dependency=afterok:{array}", "-t10")
            while not client.pending_jobs(OWNER).omitted:
                time.sleep(1)
        measure(sandbox, "with no client", options.seconds / 6)

        warming = 20  # For the clients to start, and to spend what they have saved up.
        until = time.time() + warming + options.seconds
        uids = [
            pwd.getpwnam(OWNER).pw_uid if kind == "listings" else FIRST_UID + n
            for n, kind in enumerate(QUESTIONS)
        ]
        with multiprocessing.get_context("spawn").Pool(len(QUESTIONS)) as pool:
            work = [(sandbox.address, *each, until) for each in zip(QUESTIONS, uids, strict=True)]
            outcomes = pool.starmap_async(ask, work, chunksize=1)
            time.sleep(warming)
            measure(sandbox, "with four clients", options.seconds)
            for kind, counts in zip(QUESTIONS, outcomes.get(), strict=True):
                print(f"  {kind}: {dict(counts)}")


if __name__ == "__main__":
    main()
