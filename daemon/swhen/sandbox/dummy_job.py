"""The generative user's job in a live replay. It only sleeps, but really resizes its allocation.

Its argument is a Program as JSON. It prints a line of JSON for each size that it takes.
"""

import json
import os
import sys
import time

from swhen.client import Client
from swhen.evaluation.resize_study.program import Program
from swhen.jobs.errors import SwhenError
from swhen.jobs.resizing import Action, Verdict
from swhen.launcher.job_nodes import JobNodes
from swhen.launcher.resize_client import ResizeClient
from swhen.slurm.allocation import OwnAllocation


class _DummyJob:
    def __init__(self, program: Program, client: Client, nodes: JobNodes) -> None:
        self._program = program
        self._job_id = nodes.main.job_id
        self._resize_client = ResizeClient(client, nodes, _say)
        self._hosts = nodes.hosts

    def run(self) -> None:
        program, since_resize, quiet_until = self._program, 0, 0.0
        self._note(time.time(), 0)
        for done in range(1, program.iterations + 1):
            time.sleep(program.pace(nodes := len(self._hosts)))
            since_resize += 1
            if done == program.iterations or time.monotonic() < quiet_until:
                continue
            point = program.point(self._job_id, nodes, since_resize, done)
            verdict = self._resize_client.ask(point)
            quiet_until = time.monotonic() + verdict.quiet_seconds
            if verdict.action is not Action.STAY:
                self._resize(verdict)
                since_resize = 0

    def _resize(self, verdict: Verdict) -> None:
        nodes = verdict.nodes
        began, before, failure = time.time(), len(self._hosts), ""
        try:
            if verdict.action is Action.EXPAND and verdict.by_companion:
                self._resize_client.take_companion(verdict, lambda: True)
            self._hosts = self._resize_client.hosts_for(nodes)
        except SwhenError as error:
            _say(failure := str(error))
        grew = time.time()
        if not failure:
            time.sleep(self._program.resize_cost(before, nodes))
        self._resize_client.settle(self._hosts, time.time() - began, failure)
        self._note(grew if nodes > before else time.time(), time.time() - began)

    def _note(self, since: float, cost: float) -> None:
        print(json.dumps([since, len(self._hosts), cost]), flush=True)


def _say(sentence: str) -> None:
    print(sentence, file=sys.stderr, flush=True)


if __name__ == "__main__":
    with Client() as daemon, JobNodes(OwnAllocation(int(os.environ["SLURM_JOB_ID"]))) as own:
        _DummyJob(Program(*json.loads(sys.argv[1])), daemon, own).run()
