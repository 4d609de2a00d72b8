"""A malleable job's part, played by hand against the daemon on a real Slurm."""

import json
import re
import signal
from contextlib import contextmanager

import pytest

from real_slurm import needs_merging
from support import eventually
from swhen.client import RefusedError
from swhen.jobs.resizing import EXPANDER_NAME, Action, ResizeOutcome, SyncPoint

ACTIVE = {"mode": "active", "policy": "par-efficiency"}
GOOD, POOR = 0.95, 0.4
WHOLE = ["--mincpus=4", "--mem=0"]


def reload(slurm, usual=ACTIVE, **settings):
    path, seen = slurm.folder / "swhen.toml", len(slurm.log("swhend"))
    lines = (f"{name} = {json.dumps(value)}\n" for name, value in (usual | settings).items())
    path.write_text(path.read_text().partition("[resize]")[0] + "[resize]\n" + "".join(lines))
    slurm.kill("swhend", signal.SIGHUP)
    eventually(lambda: "reloaded" in slurm.log("swhend")[seen:])


@contextmanager
def daemon_with(slurm, usual=ACTIVE, **settings):
    try:
        reload(slurm, usual, **settings)
        yield
    finally:
        reload(slurm, usual)


class Malleable:
    """A running job, and the steps that its library would take."""

    def __init__(self, slurm, nodes, *options, sizes="1-4", user=None):
        self.slurm = slurm
        comment = [f"--comment=swhen:malleable={sizes}"] if sizes else []
        self.id = slurm.submit(f"-N{nodes}", *WHOLE, *comment, *options, user=user)
        slurm.wait_for(self.id, "RUNNING")

    @property
    def nodes(self):
        return int(self.slurm.field(self.id, "%D"))

    def call(self, method, *arguments):
        with self.slurm.client() as client:
            return getattr(client, method)(*arguments)

    def check(self, efficiency=GOOD, **more):
        point = SyncPoint(self.id, self.nodes, efficiency, 100, 10.0)
        return self.call("check", point._replace(**more))

    def wait_for_verdict(self, action, efficiency=GOOD, **more):
        """The daemon's copy of the queue lags by up to a poll."""
        if action is Action.EXPAND:
            needs_merging()
        return eventually(lambda: (v := self.check(efficiency, **more)).action is action and v)

    def salloc(self, nodes, *options, user=None):
        return self.slurm.run(
            *("salloc", "--no-shell", "-I20", *WHOLE, f"-N{nodes}", "-J", EXPANDER_NAME),
            *("-d", f"expand:{self.id}", *options),
            check=False,
            user=user,
        )

    def expander(self, nodes, *options):
        result = self.salloc(nodes, *options)
        assert result.returncode == 0, result.stderr
        return int(re.search(r"Granted job allocation (\d+)", result.stderr)[1])

    def update(self, job_id, setting):
        """scontrol leaves scripts in the folder that it runs in."""
        command = ["env", "-C", self.slurm.folder, "scontrol", "update", f"jobid={job_id}", setting]

        def final_result():
            result = self.slurm.run(*command, check=False)
            return "temporarily" not in result.stderr and result

        result = eventually(final_result)
        self.complaint = result.stderr
        return result.returncode == 0

    def expand(self, to):
        verdict = self.wait_for_verdict(Action.EXPAND, sizes=(to,))
        expander = self.expander(to - self.nodes)
        self.call("claim", self.id, expander)
        assert self.update(expander, "numnodes=0")
        self.settle()
        return verdict

    def release(self, to):
        listed = self.slurm.run("scontrol", "show", "hostnames", self.slurm.field(self.id, "%N"))
        host = self.slurm.field(self.id, "%B")
        kept = sorted(listed.stdout.split(), key=lambda name: name != host)[:to]
        assert self.update(self.id, f"nodelist={','.join(kept)}")

    def settle(self, failure=""):
        self.call("settle", ResizeOutcome(self.id, self.nodes, 1.5, failure))

    def sizes(self):
        return [size.nodes for size in self.call("sizes", self.id)]


def refused(result):
    assert result.returncode != 0
    return re.search("swhen: (.*)", result.stderr)[1]


def refusal_of(call, *arguments, **more):
    with pytest.raises(RefusedError) as error:
        call(*arguments, **more)
    return f"{error.value.code}: {error.value}"


def nice_of(slurm, job_id):
    return int(slurm.field(job_id, "%y"))
