"""The loop of `swhen run`: have the program measure itself, ask the daemon, and resize."""

import time
from collections.abc import Callable
from typing import NamedTuple, Self

from swhen.jobs.errors import SwhenError
from swhen.jobs.resizing import Action, SyncPoint, Verdict
from swhen.launcher.migration import MigrationMethod, StrandedError
from swhen.launcher.mpi_launch import LaunchError
from swhen.launcher.resize_client import ResizeClient

_LONGEST_BACK_OFF = 600


class Report(NamedTuple):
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
    """`job` has the fields of a SyncPoint that never change. `way` has been started."""

    def __init__(
        self,
        job: SyncPoint,
        way: MigrationMethod,
        resize_client: ResizeClient,
        say: Callable[[str], None],
    ) -> None:
        self._job = job
        self._way = way
        self._resize_client = resize_client
        self._say = say
        self._failures = 0

    def run(self, interval: float) -> int:
        """Returns the program's status. Asks the daemon at most once in `interval` seconds."""
        pause = interval
        try:
            while not self._way.world.has_ended(pause):
                quiet = self._check()
                pause = max(quiet, interval, min(2**self._failures - 1, _LONGEST_BACK_OFF))
        except LaunchError:
            pass  # It is ending.
        except BaseException:
            self._way.world.end()
            raise
        return self._way.world.wait()

    def _check(self) -> float:
        """Returns for how long asking again is of no use."""
        world = self._way.world
        world.tell("measure")
        report = Report.parse(world.expect("report"))
        point = self._job._replace(
            nodes=len(world.hosts),
            efficiency=report.efficiency,
            iterations=report.iterations,
            seconds=report.seconds,
            iterations_left=report.iterations_left if report.iterations_left >= 0 else None,
        )
        verdict = self._resize_client.ask(point)
        if verdict.action in (Action.EXPAND, Action.SHRINK):
            change = f"{verdict.action.name.lower()} from {point.nodes} to {verdict.nodes} nodes"
            self._say(f"{change} at {report}: {verdict.reason}")
            self._resize(verdict)
        return verdict.quiet_seconds

    def _resize(self, verdict: Verdict) -> None:
        paused_at = time.monotonic()
        expiry = paused_at + verdict.valid_seconds
        failure = ""
        try:
            self._way.world.tell("pause")
            iteration = self._way.world.expect("paused")
            paused_at = time.monotonic()
            self._way.move(self._hosts_for(verdict.nodes, expiry, iteration), iteration)
        except StrandedError as error:
            self._resize_client.settle(
                self._way.world.hosts, time.monotonic() - paused_at, str(error)
            )
            raise
        except SwhenError as error:
            failure = str(error)
        seconds, hosts = time.monotonic() - paused_at, self._way.world.hosts
        self._resize_client.settle(hosts, seconds, failure)
        self._failures = self._failures + 1 if failure else 0
        where = ",".join(hosts)
        self._say(
            f"still on {where}: {failure}" if failure else f"on {where} after {seconds:.1f} s"
        )

    def _hosts_for(self, nodes: int, expiry: float, iteration: str) -> list[str]:
        try:
            if time.monotonic() > expiry:
                raise SwhenError("the next synchronisation point came too late")
            return self._resize_client.hosts_for(nodes, self._way.world.hosts)
        except SwhenError:
            self._way.world.tell("run", iteration)
            raise
