"""What soak.py does to a sandbox: faults of processes and of partitions, and hostile jobs."""

import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import psutil

from swhen.sandbox.sandbox import Sandbox, Settings

T = TypeVar("T")

NODES = {"main": "n1", "left": "n2", "right": "n3", "spare": "n4"}
"""Each partition has one."""
UNSTORABLE = [["--hold", "--gpus=9300000000000000000"], ["--hold", "--mem=9000000000000G"]]
"""Their sizes do not fit in 63 bits, so swhen leaves them out, and says so."""
HOSTILE = [
    *UNSTORABLE,
    ["--hold", "--array=0-999"],
    ["--array=1-6%2"],
    ["--begin=now+9999999days"],
    ["--dependency=singleton", "--job-name=twin"],
    ["--job-name", os.fsdecode(b"caf\xe9\xff")],
    ["--job-name=a|b\nc\x1f\x1b[2J", "--comment=x\nJobId=1 JobState=RUNNING"],
    ["--job-name=" + "n" * 1000],
    ["--comment=swhen:chose=left swhen:of=left,nowhere"],
    ["--comment=swhen:malleable=1-9999999"],
    ["--nice=2147483645"],
    ["--time=UNLIMITED"],
    ["--hold", "--time=24000-0"],  # If it ran, Slurm 22.05's backfill would loop for ever.
    ["--ntasks=2000000000"],
    ["--time-min=1", "--deadline=now+6minutes"],
]
_SETTINGS = {
    "down": ("state", "down", "up"),
    "inactive": ("state", "inactive", "up"),
    "drained": ("state", "drain", "up"),
    "time limit": ("maxtime", "1", "infinite"),
    "groups": ("allowgroups", "root", "ALL"),
    "QOS": ("denyqos", "normal", ""),
    "accounts": ("allowaccounts", "other", "ALL"),
    "no nodes": ("nodes", "", "{node}"),
}
_CHANGES = {
    "node drained": ("update node={node} state=drain reason=x", "update node={node} state=resume"),
    "deleted": ("delete partition={name}", "create partition={name} nodes={node} defmempercpu=100"),
} | {
    kind: tuple(f"update partition={{name}} {setting}={value}" for value in values)
    for kind, (setting, *values) in _SETTINGS.items()
}
"""For scontrol: each fault of a partition, and its repair."""


def settings(mode: str = "active", choose_when_busy: bool = True) -> Settings:
    dispatch = {"mode": mode, "partitions": list(NODES), "choose_when_busy": choose_when_busy}
    dispatch["placement"] = "wspt"  # It narrows the most jobs.
    slurm = {"poll_seconds": 3, "describe_seconds": 10, "timeout_seconds": 10}
    return {"dispatch": dispatch, "slurm": slurm, "accounting": {"sync_minutes": 1}}


class Outage:
    """When something was made unavailable on purpose."""

    def __init__(self) -> None:
        self._is_on, self._ended = False, 0.0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        self._is_on = True
        try:
            yield
        finally:
            self._ended, self._is_on = time.monotonic(), False

    def since(self, moment: float) -> bool:
        return self._is_on or self._ended >= moment


class Faults:
    def __init__(
        self, sandbox: Sandbox, ending: threading.Event, say: Callable[[str], None]
    ) -> None:
        self._sandbox, self._ending, self._say = sandbox, ending, say
        self.counts: Counter[str] = Counter()
        self.controller_down, self.daemon_down = Outage(), Outage()
        self.partitions_fixed = threading.Lock()
        """Held by whoever changes them, or needs them to stay as they are."""

    def run(self, *command: str, user: str | None = None) -> subprocess.CompletedProcess[str]:
        """subprocess's own `user` would fork, which a thread that is in gRPC does not survive."""
        return subprocess.run(
            ["setpriv", f"--reuid={user}", *command] if user else command,
            env=self._sandbox.environment | {"SLURM_TIME_FORMAT": "%s"},
            cwd="/tmp",
            capture_output=True,
            errors="backslashreplace",
        )

    def trouble_processes(self, rng: random.Random, last_kill: float) -> None:
        """The daemon itself is not ended after `last_kill`, so that a leak has time to show."""
        others = [self._kill_worker, self._freeze_worker, self._freeze_daemon, self._reload]
        others += [self._reload_bad_settings, self._restart_controller, self._freeze_accounting]
        fatal = [self._kill_daemon, self._kill_daemon_and_cut_off_undo, self._stop_daemon]
        for faults, until in ((others + fatal, last_kill), (others, float("inf"))):
            for fault in _shuffled(rng, faults):
                if self._ending.wait(rng.uniform(20, 60)):
                    return
                if time.monotonic() > until:
                    break
                self._count(fault.__name__.strip("_").replace("_", " "))
                fault(rng)

    def trouble_partitions(self, rng: random.Random, names: list[str], seconds: float) -> None:
        """One of `names` at a time, for longer than `seconds`."""
        for kind in _shuffled(rng, list(_CHANGES)):
            if self._ending.wait(rng.uniform(30, 90)):
                return
            name, lasts = rng.choice(names), seconds * rng.uniform(1.3, 2)
            change, repair = (each.format(name=name, node=NODES[name]) for each in _CHANGES[kind])
            if kind == "deleted":  # Slurm deletes no partition that has jobs.
                self._scontrol(f"update partition={name} state=drain")
            if self._scontrol(change):
                self._count(f"partition: {kind}", name)
                self._ending.wait(lasts)
            if not self._scontrol(repair, tries=1):  # It was not deleted, or is back already.
                self._scontrol(f"update partition={name} state=up")
            self._say(f"repaired {name}")

    def _scontrol(self, line: str, tries: int = 12) -> bool:
        """A try that a restart of the controller got in the way of does not count."""
        while tries:
            began = time.monotonic()
            with self.partitions_fixed:
                if self.run("scontrol", *line.split()).returncode == 0:
                    return True
            tries -= not self.controller_down.since(began)
            time.sleep(5 * bool(tries))
        return False

    def _count(self, kind: str, detail: str = "") -> None:
        self.counts[kind] += 1
        self._say(f"{kind} {detail}")

    def process(self, server: str) -> psutil.Process:
        return psutil.Process(self._sandbox.cluster.pids[server])

    def end(self, server: str, number: signal.Signals) -> None:
        process = self.process(server)
        process.send_signal(number)
        process.wait(120)

    def _workers(self) -> list[psutil.Process]:
        workers = []
        for child in self.process("swhend").children():
            with suppress(psutil.NoSuchProcess):
                workers += [child] * ("--multiprocessing-fork" in child.cmdline())
        return workers

    def _freeze(self, process: psutil.Process, seconds: float) -> None:
        with suppress(psutil.NoSuchProcess):
            process.suspend()
            self._ending.wait(seconds)
            process.resume()

    def _kill_worker(self, rng: random.Random) -> None:
        share = rng.random()
        with self.daemon_down(), suppress(psutil.NoSuchProcess, IndexError):
            workers = self._workers()
            workers[int(share * len(workers))].kill()

    def _freeze_worker(self, rng: random.Random) -> None:
        share, seconds = rng.random(), rng.uniform(10, 70)
        with self.daemon_down(), suppress(IndexError):
            workers = self._workers()
            self._freeze(workers[int(share * len(workers))], seconds)

    def _freeze_daemon(self, rng: random.Random) -> None:
        with self.daemon_down():
            self._freeze(self.process("swhend"), rng.uniform(5, 40))

    def _freeze_accounting(self, rng: random.Random) -> None:
        self._freeze(self.process("slurmdbd"), rng.uniform(5, 40))

    def _reload(self, rng: random.Random) -> None:
        """Through another way of dispatching, and back."""
        old, new = rng.choice([('"active"', '"off"'), ('"active"', '"shadow"'), ("true", "false")])
        self._reload_with(lambda text: text.replace(old, new), rng.uniform(5, 20))

    def _reload_bad_settings(self, rng: random.Random) -> None:
        self._reload_with(lambda text: text + "colour = 1\n", rng.uniform(2, 10))

    def _reload_with(self, edit: Callable[[str], str], seconds: float) -> None:
        path = self._sandbox.cluster.folder / "swhen.toml"
        usual = path.read_text()
        for text, pause in ((edit(usual), seconds), (usual, 0)):
            path.write_text(text)
            self.process("swhend").send_signal(signal.SIGHUP)
            self._ending.wait(pause)

    def _restart_controller(self, rng: random.Random) -> None:
        """With a reload while it is down. It comes back with slurm.conf's partitions."""
        with self.controller_down():
            self.end("slurmctld", signal.SIGTERM)
            self.process("swhend").send_signal(signal.SIGHUP)
            self._ending.wait(rng.uniform(2, 25))
            self._sandbox.cluster.start_controller()

    def _kill_daemon(self, rng: random.Random) -> None:
        with self._daemon_ended(signal.SIGKILL):
            self._ending.wait(rng.uniform(0, 20))

    def _kill_daemon_and_cut_off_undo(self, rng: random.Random) -> None:
        with self._daemon_ended(signal.SIGKILL):
            self.undo("timeout", "--signal=KILL", f"{rng.uniform(0.5, 3):.2f}")

    def _stop_daemon(self, rng: random.Random) -> None:
        with self._daemon_ended(signal.SIGTERM):
            self.undo()

    def undo(self, *before: str) -> subprocess.CompletedProcess[str]:
        result = self.run(*before, sys.executable, "-P", "-m", "swhen", "dispatch", "--undo")
        self._say(f"undo: {(result.stdout + result.stderr).strip() or 'cut off'}")
        return result

    @contextmanager
    def _daemon_ended(self, number: signal.Signals) -> Iterator[None]:
        with self.daemon_down():
            self.end("swhend", number)
            yield
            self._sandbox.start_daemon(settings())


def _shuffled(rng: random.Random, items: list[T]) -> Iterator[T]:
    """Without end, and each as often as any other."""
    while True:
        yield from rng.sample(items, len(items))
