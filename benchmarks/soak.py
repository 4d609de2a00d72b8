"""A real Slurm with dispatch active, under seeded random faults. It needs root.

    python benchmarks/soak.py --minutes 60 --seed 1 --keep FOLDER

It fails if a submission fails because of swhen, a job is stranded or lost, the store differs from
sacct, or the daemon dies, grows, or ends with a problem. The seed fixes the jobs and the order of
the faults; how they interleave depends on the machine.
"""

import argparse
import itertools
import random
import shutil
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import soak_checks as checks
from live_queue import system_users
from soak_faults import HOSTILE, NODES, UNSTORABLE, Faults, settings

from swhen.client import Client, Submission
from swhen.history.store import open_store
from swhen.jobs.errors import SwhenError
from swhen.sandbox.sandbox import Sandbox, open_sandbox
from swhen.sites.site_file import Nodes, SiteFile

STRANDED_SECONDS = 60
"""The longest that a job may be left where it cannot start, while swhend and slurmctld both run."""
_SHARE_WITH_KILLS = 0.4
_SECONDS_BETWEEN_JOBS = 3
_HOSTILE_LIFE = 60
_STEP = 3
_SETTLING = 420

Verdict = tuple[bool, str]


class Soak:
    def __init__(self, sandbox: Sandbox, users: list[str]) -> None:
        self._sandbox, self._users, self._began = sandbox, users, time.time()
        self._ending = threading.Event()
        self._faults = Faults(sandbox, self._ending, self._say)
        self._run = self._faults.run
        self._listed: dict[str, list[str]] = {}
        """Of each ordinary job, by its id."""
        self._taken: list[str] = []
        """The ids of all jobs that can be stored, hostile ones too."""
        self._hostile_left: list[str] = []
        self._submissions: Counter[str] = Counter()
        self._answers: Counter[str] = Counter()
        self._narrowed: set[str] = set()
        self._stranded: dict[str, float] = {}
        self._stranded_in_all: dict[str, float] = {}
        self._usage: dict[int, checks.Usage] = {}

    def go(self, seconds: float, seed: int) -> Iterator[Verdict]:
        faults, names = self._faults, list(NODES)
        last_kill = time.monotonic() + seconds * _SHARE_WITH_KILLS
        tasks: list[Callable[[random.Random], None]] = [
            self._submit_jobs,
            self._ask,
            lambda _: self._watch(),
            lambda rng: faults.trouble_processes(rng, last_kill),
            lambda rng: faults.trouble_partitions(rng, names[:2], STRANDED_SECONDS),
            lambda rng: faults.trouble_partitions(rng, names[2:], STRANDED_SECONDS),
        ]
        with ThreadPoolExecutor(len(tasks)) as pool:
            running = [pool.submit(f, random.Random(f"{seed} {n}")) for n, f in enumerate(tasks)]
            for each in running:  # One that ends early has failed, as when a server has died.
                each.add_done_callback(lambda _: self._ending.set())
            try:
                self._ending.wait(seconds)
            finally:
                self._ending.set()
        for each in running:
            each.result()
        self._say(f"faults: {_tally(faults.counts)}")
        self._say(f"questions: {_tally(self._answers)}")
        yield not self._submissions["swhen"], f"submissions: {_tally(self._submissions)}"
        yield self._judge_stranding()
        yield self._judge_outcomes()
        yield self._judge_store()
        yield from self._judge_usage()
        yield from self._judge_daemon()

    def _say(self, text: str) -> None:
        print(f"{time.strftime('%T')} {text}", flush=True)

    def _submit_jobs(self, rng: random.Random) -> None:
        hostile, alive = itertools.cycle(rng.sample(HOSTILE, len(HOSTILE))), {}
        while not self._ending.wait(rng.expovariate(1 / _SECONDS_BETWEEN_JOBS)):
            listed = rng.sample(list(NODES), rng.choice([1, 2, 2, 2, 3, 3, 4]))
            # Without --nodes, Slurm 22.05 gives 2^32 - 1 to a job whose partitions are all faulty.
            options = [f"--partition={','.join(listed)}", "--time=5", "--nodes=1"]
            options += [
                f"--ntasks={rng.choice([1, 2, 2, 4])}",
                f"--wrap=sleep {rng.randint(3, 18)}",
            ]
            user, oddity = rng.choice(self._users), next(hostile) if rng.random() < 0.08 else []
            job_id = self._submit(user, [*options, *oddity])
            if job_id and oddity not in UNSTORABLE:
                self._taken.append(job_id)
            if job_id and oddity:
                self._faults.counts["hostile job"] += 1
                alive[job_id] = time.monotonic()
            elif job_id:
                self._listed[job_id] = listed
            old = [each for each, born in alive.items() if time.monotonic() - born > _HOSTILE_LIFE]
            if old and not self._faults.controller_down.since(began := time.monotonic()):
                self._run("scancel", *old)
                if not self._faults.controller_down.since(began):
                    alive = {each: born for each, born in alive.items() if each not in old}
        self._hostile_left = list(alive)

    def _submit(self, user: str, options: list[str]) -> str:
        """Returns the job's id, if it is taken."""
        sbatch, began = ["sbatch", "--parsable", "--output=/dev/null", *options], time.monotonic()
        with self._faults.partitions_fixed:
            result = self._run(*sbatch, user=user)
            twin = self._run(*sbatch, "--array=0", user=user) if result.returncode else None
        if twin is None:
            self._submissions["taken"] += 1
            return result.stdout.strip()
        if twin.returncode == 0:
            self._run("scancel", twin.stdout.strip())
        was_down = self._faults.controller_down.since(began)
        cause = checks.blame(result.stderr, was_down, twin.stderr if twin.returncode else None)
        self._submissions[cause] += 1
        self._say(f"not taken ({cause}): {ascii(options)[:150]}: {' '.join(result.stderr.split())}")
        return ""

    def _ask(self, rng: random.Random) -> None:
        """So that the daemon's memory is that of one in use."""
        while not self._ending.wait(10):
            name = rng.choice(list(NODES))
            self._run("sbatch", "--test-only", f"--partition={name}", "--time=5", "--wrap=true")
            try:
                with Client(self._sandbox.address) as client:
                    forecast = client.forecast(Submission(partition=name, time_limit=300))
                    client.pending_jobs(rng.choice(self._users))
                    client.dispatch()
                self._answers[forecast.status.name.lower()] += 1
            except SwhenError:
                self._answers["no answer"] += 1

    def _watch(self) -> None:
        faults, last = self._faults, time.monotonic()
        while not self._ending.wait(_STEP):
            stranded, now = self._stranded_now(), time.monotonic()
            is_excused = faults.daemon_down.since(last) or faults.controller_down.since(last)
            for job_id in stranded:
                self._stranded_in_all[job_id] = self._stranded_in_all.get(job_id, 0) + now - last
                self._stranded[job_id] = self._stranded.get(job_id, 0) + (now - last) * (
                    not is_excused
                )
            last = now
            with suppress(psutil.NoSuchProcess):
                daemon = faults.process("swhend")
                # The kernel takes back the pages of files at will, which would hide a leak.
                memory = daemon.memory_info()
                megabytes = (memory.rss - memory.shared) / 2**20
                sample = megabytes, daemon.num_fds(), daemon.num_threads()
                usage = self._usage.setdefault(daemon.pid, checks.Usage())
                for series, value in zip(vars(usage).values(), sample, strict=True):
                    series.append(value)

    def _stranded_now(self) -> list[str]:
        with self._faults.partitions_fixed:
            shown = self._run("scontrol", "--oneliner", "show", "partition").stdout
            drained = self._run("sinfo", "-hN", "--states=drain", "--format=%N").stdout.split()
            rows = self._run(
                "squeue", "-h", "-tall", "-O", "JobID:|,State:|,Partition:|,admin_comment:"
            )
        partitions, stranded = checks.partitions_in(shown, drained), []
        for job_id, state, current, comment in (row.split("|") for row in rows.stdout.splitlines()):
            if job_id in self._listed and "swhen:chose" in comment:
                self._narrowed.add(job_id)
                lists = self._listed[job_id], current.split(",")
                if state == "PENDING" and checks.is_stranded(*lists, partitions):
                    stranded.append(job_id)
        return stranded

    def _judge_stranding(self) -> Verdict:
        """A run in which no narrowed job's partition failed has shown nothing."""
        longest = max(self._stranded.values(), default=0)
        late = [job_id for job_id, seconds in self._stranded.items() if seconds > STRANDED_SECONDS]
        return bool(self._stranded) and not late, (
            f"{len(self._narrowed)} jobs were narrowed, and {len(self._stranded)} of them were seen"
            f" where they could not start: for at most {longest:.0f} s while swhend and slurmctld"
            f" ran, and {max(self._stranded_in_all.values(), default=0):.0f} s in all;"
            f" stranded: {', '.join(late) or 'none'}"
        )

    def _sacct(self, fields: str) -> str:
        """By id as well as by time, which finds no job that accounting has as never eligible."""
        since = f"--starttime=now-{time.time() - self._began + 60:.0f}"
        answers = (
            self._run("sacct", "-aXDPn", which, f"--format={fields}").stdout
            for which in (since, f"--jobs={','.join(self._taken)}")
        )
        return "\n".join(dict.fromkeys(line for each in answers for line in each.splitlines()))

    def _judge_outcomes(self) -> Verdict:
        def states() -> Counter[str]:
            found = dict(row.split("|") for row in self._sacct("JobIDRaw,State").splitlines())
            return Counter(found.get(job_id, "unknown").lower() for job_id in self._listed)

        self._run("scancel", *self._hostile_left)
        _wait_until(lambda: not self._run("squeue", "-h").stdout)
        _wait_until(lambda: not states().keys() & {"pending", "running"}, 30)
        return set(states()) == {"completed"}, f"ordinary jobs: {_tally(states())}"

    def _judge_store(self) -> Verdict:
        def differences() -> list[str]:
            with open_store(self._sandbox.db) as store:
                stored = [
                    job for job in store.jobs.read(int(self._began)) if job.submit >= self._began
                ]
            return checks.differences(self._sacct(checks.SACCT_FIELDS), stored)

        _wait_until(lambda: not differences(), 180)
        found, count = differences(), len(self._sacct("JobIDRaw").splitlines())
        summary = f"the store differs from sacct's {count} jobs in {len(found)} rows"
        return count > 0 and not found, "\n  ".join([summary, *found[:40]])

    def _judge_usage(self) -> Iterator[Verdict]:
        usage = list(self._usage.values())[-1]
        for name, series in vars(usage).items():
            medians = ", ".join(f"{value:.0f}" for value in checks.quarters(series))
            is_flat = checks.is_flat(series, slack=0 if name == "megabytes" else 4)
            yield is_flat, f"the last daemon's {name}, by quarter of its life: {medians}"

    def _judge_daemon(self) -> Iterator[Verdict]:
        def problems() -> str:
            with Client(self._sandbox.address) as client:
                return "; ".join(": ".join(each) for each in client.status().problems)

        minutes = (time.time() - self._faults.process("swhend").create_time()) / 60
        _wait_until(lambda: not problems(), 90)
        left = problems()
        yield not left, f"the last daemon has lived {minutes:.0f} min; problems: {left or 'none'}"
        self._faults.end("swhend", signal.SIGTERM)
        count = self._sandbox.cluster.log("swhend").read_text(errors="replace").count("Traceback")
        yield not count, f"tracebacks in the daemons' log: {count}"


def _wait_until(condition: Callable[[], bool], seconds: float = _SETTLING) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(5)


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the logs and the store")
    options = parser.parse_args()
    users = system_users(3)
    partitions = {name: {"DefMemPerCPU": "100", "DefaultTime": "5"} for name in NODES}
    partitions["main"]["Default"] = "YES"
    nodes = [Nodes(sockets=4, cores=1, partitions=[name]) for name in NODES]
    accounts = ["add account lab", "add account other", f"add user {','.join(users)} account=lab"]
    site = SiteFile(nodes=nodes, partitions=partitions, sacctmgr=accounts)
    has_passed = True
    with open_sandbox(
        site=site, settings=settings(), plugin_settings=["DeadlineMs=200"]
    ) as sandbox:
        try:
            for is_met, sentence in Soak(sandbox, users).go(options.minutes * 60, options.seed):
                print("ok    " if is_met else "FAILED", sentence, flush=True)
                has_passed &= is_met
        finally:
            if options.keep:
                shutil.copytree(sandbox.cluster.folder / "logs", options.keep, dirs_exist_ok=True)
                for path in sandbox.db.parent.glob(f"{sandbox.db.name}*"):
                    shutil.copy(path, options.keep)
    sys.exit(not has_passed)


if __name__ == "__main__":
    main()
