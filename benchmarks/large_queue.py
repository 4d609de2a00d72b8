"""The daemon's memory, and its notes, with the large synthetic queue of roll_outs.py.

It is the whole daemon, but for a poller that makes up its polls. Its history is as long as it ever
keeps in memory. Calls on the plugin's socket stand in for slurmctld's, and some are submissions.
"""

import argparse
import multiprocessing
import os
import random
import socket
import statistics
import tempfile
import time
from pathlib import Path

import psutil
import roll_outs
from roll_outs import make_limits, make_pending, make_running, make_site, make_submission

from swhen.client import Client, NoDaemonError
from swhen.evaluation.synthetic import EXAMPLE_SITE, synthesize
from swhen.history.store import open_store
from swhen.jobs import users
from swhen.jobs.job import State
from swhen.jobs.priority import Priority
from swhen.jobs.queue_details import QueueDetails
from swhen.jobs.units import DAY
from swhen.service import daemon
from swhen.service.config import Config
from swhen.service.main import serve
from swhen.service.workers.poller import Poll
from swhen.service.workers.trainer import train_models
from swhen.wait.forecaster import MAX_RECALLED
from swhen.wait.registry import DEFAULT_MODEL

NODES, RUNNING, PENDING, CHURN, DEADLINE_MS = 2000, 5000, 20_000, 100, 20
UID = 60_000


def fill_store(db: Path) -> None:
    """The models are trained on a small cluster's history, since their size is the same."""
    rng, now = random.Random(2), int(time.time())
    roll_outs.NOW = now - 3 * DAY

    def finished(job):
        end = job.submit + round(job.request.time_limit * rng.betavariate(1, 2))
        return job._replace(state=State.COMPLETED, start=job.submit, end=end)

    with open_store(db, create=True) as store:
        store.jobs.add(synthesize(EXAMPLE_SITE, 20, seed=1, end=now - 5 * DAY))
        list(train_models(store, DEFAULT_MODEL))
        store.jobs.add(map(finished, make_pending(rng, make_site(NODES), 10**7, MAX_RECALLED)))


def made_up_polls(config: Config, report) -> None:
    """Between two polls some running jobs give way to like ones, and some pending ones to new."""
    rng, site, now = random.Random(1), make_site(NODES), int(time.time())
    roll_outs.NOW = now
    running = list(make_running(rng, site, RUNNING))
    pending = list(make_pending(rng, site, RUNNING + 1, PENDING))
    changed, gone, limits = running + pending, [], make_limits()
    while True:
        priorities = {
            (job.job_id, job.request.partition): Priority(job.job_id * 7919 % 10**5)
            for job in pending
        }
        details = QueueDetails(priorities)
        report(Poll(now, changed, gone, site, bool(limits), "made up", details, limits))
        time.sleep(config.slurm.poll_seconds)
        now, limits, next_id = int(time.time()), None, pending[-1].job_id + 1
        just_now = {"submit": now - 1, "eligible": now - 1}
        started = [
            job._replace(job_id=next_id + n, start=now - 1, **just_now)
            for n, job in enumerate(running[:CHURN])
        ]
        new = [job._replace(**just_now) for job in make_pending(rng, site, next_id + CHURN, CHURN)]
        changed, gone = started + new, [job.key for job in running[:CHURN] + pending[:CHURN]]
        running, pending = running[CHURN:] + started, pending[CHURN:] + new


def run_daemon(config: Config) -> None:
    daemon._PARTS[made_up_polls], daemon.poll_loop = "queue", made_up_polls
    users._names.update({UID + n: f"u{n}" for n in range(roll_outs.USERS)})
    serve(config, None)


def call_plugin(config: Config, kind: str, rng: random.Random) -> tuple[float, bytes]:
    asked, began = make_submission(rng), time.time()
    fields = {"kind": kind, "uid": UID + int(asked.user[1:]), "sent_ms": int(began * 1000)}
    fields |= {"waits_ms": DEADLINE_MS, "minutes": asked.time_limit // 60}
    fields |= {"cpus_per_task": asked.cpus_per_task or 1, "memory_per_cpu": asked.memory_per_cpu_mb}
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as plugin:
        plugin.connect(str(config.plugin.socket))
        plugin.send(("swhen1\0" + "".join(f"{k}={v}\0" for k, v in fields.items())).encode())
        reply = plugin.recv(1024)
    return time.time() - began, reply


def wait_for_odds(client: Client) -> None:
    while True:
        try:
            if client.status().gives_odds:
                return
        except NoDaemonError:
            pass
        time.sleep(1)


def measure(config: Config, process: psutil.Process, seconds: float) -> None:
    rng, delays, listings, sizes = random.Random(3), [], [], []
    with Client(f"unix:{config.api.socket}", timeout=120) as client:
        wait_for_odds(client)
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            for _ in range(100):
                delay, note = call_plugin(config, "test", rng)
                is_late = delay * 1000 >= DEADLINE_MS  # The daemon may then send an empty one.
                assert is_late or b"likely to start" in note or b"unlikely" in note, note
                delays.append(delay * 1000)
                time.sleep(rng.uniform(0, 0.1))
            call_plugin(config, "submit", rng)
            began = time.perf_counter()
            jobs = client.pending_jobs(f"u{rng.randrange(roll_outs.USERS)}").jobs
            listings.append((time.perf_counter() - began) / len(jobs) * 1000)
            sizes.append(process.memory_info().rss / 1e6)
        status = client.status()
        assert not status.problems, status
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    peak = next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e6
    print(f"{status.pending_jobs:,} pending and {status.running_jobs:,} running")
    print(f"resident MB: {' '.join(f'{size:.0f}' for size in sizes)}; at most {peak:.0f}")
    print(
        f"{len(delays):,} notes: median {statistics.median(delays):.1f} ms, longest"
        f" {max(delays):.0f} ms, {sum(d < DEADLINE_MS for d in delays) / len(delays):.1%} in time"
    )
    print(f"a listing takes {statistics.median(listings):.1f} ms for each job")
    print(f"load average {os.getloadavg()[0]:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=180)
    parser.add_argument("--db", type=Path, help="to keep the store for another run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if not (db := options.db or Path(folder, "db")).exists():
            fill_store(db)
        config = Config(
            db=db,
            # One caller asks for every user's listing.
            api={"socket": Path(folder, "api"), "forecasts_a_second": 1e6},
            plugin={"socket": Path(folder, "plugin"), "user": users.user_name(os.geteuid())},
            accounting={"enabled": False},
        )
        process = multiprocessing.get_context("spawn").Process(target=run_daemon, args=(config,))
        process.start()
        try:
            measure(config, psutil.Process(process.pid), options.seconds)
        finally:
            process.terminate()
            process.join()


if __name__ == "__main__":
    main()
