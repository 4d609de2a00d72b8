"""The loop of `swhen run`: have the program measure itself, ask the daemon, and resize."""

import time
from typing import NamedTuple, Self

from swhen.jobs.errors import SwhenError
from swhen.jobs.resizing import Action, SyncPoint, Verdict
from swhen.launcher.migration import MigrationMethod, StrandedError
from swhen.launcher.mpi_launch import LaunchError
from swhen.launcher.resize_client import ResizeClient, Say

_LONGEST_BACK_OFF = 600


class Report(NamedTuple):
    """The program's answer to the order `measure`."""

    iterations: int
    seconds: float
    mean_useful: float
    most_useful: float
    given_efficiency: float
    iterations_left: int

    @classmethod
    def parse(cls, text: str) -> Self:
        iterations, seconds, mean, most, given, left = text.split()
        return cls(
            int(iterations), float(seconds), float(mean), float(most), float(given), int(left)
        )

    @property
    def efficiency(self) -> float:
        is_given = self.given_efficiency >= 0
        return min(1, self.given_efficiency if is_given else self.mean_useful / self.seconds)

    def __str__(self) -> str:
        if self.given_efficiency >= 0 or not self.most_useful:
            return f"efficiency {self.efficiency:.2f}"
        return (
            f"efficiency {self.efficiency:.2f}"
            f" (load balance {self.mean_useful / self.most_useful:.2f},"
            f" communication {self.most_useful / self.seconds:.2f})"
        )


class Supervisor:
    """Resizes the program that `method` has started. `job` has a SyncPoint's fixed fields."""

    def __init__(
        self, job: SyncPoint, method: MigrationMethod, client: ResizeClient, say: Say
    ) -> None:
        self._job = job
        self._method = method
        self._client = client
        self._say = say
        self._failures = 0
        self._paused_at: float | None = None

    def run(self, interval: float) -> int:
        """Returns the program's status. Asks the daemon at most once in `interval` seconds."""
        pause = interval
        try:
            while not self._method.launch.has_ended(pause):
                quiet = self._check()
                pause = max(interval, min(max(quiet, 2**self._failures - 1), _LONGEST_BACK_OFF))
        except LaunchError:
            pass  # It is ending.
        except BaseException:
            self._method.launch.end()
            raise
        return self._method.launch.wait()

    def _check(self) -> float:
        """Returns for how long asking again is of no use."""
        launch = self._method.launch
        launch.tell("measure")
        report = Report.parse(launch.expect("report"))
        point = self._job._replace(
            nodes=len(launch.hosts),
            efficiency=report.efficiency,
            iterations=report.iterations,
            seconds=report.seconds,
            iterations_left=report.iterations_left if report.iterations_left >= 0 else None,
        )
        verdict = self._client.ask(point)
        if verdict.action in (Action.EXPAND, Action.SHRINK):
            change = f"{verdict.action.name.lower()} from {point.nodes} to {verdict.nodes} nodes"
            self._say(f"{change} at {report}: {verdict.reason}")
            self._resize(verdict)
        return verdict.quiet_seconds

    def _resize(self, verdict: Verdict) -> None:
        self._paused_at, failure = None, ""
        try:
            if verdict.action is Action.EXPAND and verdict.by_companion:
                old = self._method.launch
                hosts = self._client.take_companion(verdict, lambda: not old.has_ended())
                with self._method.prepared(hosts):
                    self._method.move(hosts, self._pause())
            else:
                expiry = time.monotonic() + verdict.valid_seconds
                iteration = self._pause()
                self._method.move(self._hosts_for(verdict.nodes, expiry, iteration), iteration)
        except StrandedError as error:
            self._settle(time.monotonic(), str(error))
            raise
        except SwhenError as error:
            failure = str(error)
        seconds = self._settle(time.monotonic() if failure else self._method.resumed_at, failure)
        self._failures = self._failures + 1 if failure else 0
        where = ",".join(self._method.launch.hosts)
        self._say(
            f"still on {where}: {failure}" if failure else f"on {where} after {seconds:.2f} s"
        )

    def _pause(self) -> str:
        """Returns how many iterations are done."""
        self._method.launch.tell("pause")
        iteration = self._method.launch.expect("paused")
        self._paused_at = time.monotonic()
        return iteration

    def _settle(self, resumed_at: float, failure: str) -> float:
        """Returns for how long the program did not compute."""
        seconds = resumed_at - (self._paused_at or resumed_at)
        self._client.settle(self._method.launch.hosts, seconds, failure)
        return seconds

    def _hosts_for(self, nodes: int, expiry: float, iteration: str) -> list[str]:
        try:
            if time.monotonic() > expiry:
                raise SwhenError("the next synchronisation point came too late")
            return self._client.hosts_for(nodes)
        except SwhenError:
            self._method.launch.tell("run", iteration)
            raise
