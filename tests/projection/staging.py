"""A real Slurm on which a queue is staged whose start times can be worked out by hand.

The daemon's history says that each test's jobs run to their limit, so a job starts when the limits
of those in its way are up.
"""

import json
import re
import time
import tomllib
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

import pytest

from real_slurm import LONG_DEADLINE_MS, Slurm
from support import ADA, BOB, eventually
from swhen.client import RefusedError
from swhen.jobs.units import DAY, HOUR, MINUTE
from swhen.sandbox.sandbox import open_sandbox
from swhen.sites.site_file import SiteFile

_DESCRIBE_SECONDS = 3
"""How often the sandbox's daemon reads settings, reservations and limits."""
_NAMES = [f"test{number}" for number in range(24)]
_RUNS_KEPT = 32
AT_ONCE = pytest.approx(0, abs=MINUTE)


def hours(count):
    """A wait, give or take the time that a test needs and the model's allowance for error."""
    return pytest.approx(count * HOUR, abs=2 * MINUTE + 0.03 * count * HOUR)


class Answer(NamedTuple):
    """Times are from the moment of the answer."""

    status: str
    wait: float | None
    why: str
    json: dict

    def until(self, field):
        return self.json[field] - self.json["forecast"]["as_of"]


@contextmanager
def staged_slurm(site):
    """Yields a function that gives the next test its stage. `site` is a site file's text."""
    with NamedTemporaryFile("w") as log:
        print(*_history(), sep="\n", file=log, flush=True)
        with open_sandbox(
            site=SiteFile(**tomllib.loads(site)),
            history=Path(log.name),
            plugin_settings=[f"DeadlineMs={LONG_DEADLINE_MS}"],
        ) as sandbox:
            names = iter(_NAMES)
            yield lambda: Stage(Slurm(sandbox), next(names))


def _history():
    """Each test has a job name of its own, lest one learn from the jobs that another cancelled.

    No job has a known wait, so no model is trained."""
    began = int(time.time()) - 3 * DAY
    yield "JobID|User|JobName|Submit|Eligible|Start|End|Timelimit|State|NCPUS"
    for number, (user, name, _) in enumerate(product((ADA, BOB), _NAMES, range(_RUNS_KEPT)), 10**6):
        yield f"{number}|{user}|{name}|{began}|Unknown|{began}|{began + HOUR}|01:00:00|TIMEOUT|1"


class Stage:
    """Jobs have a limit of an hour. BOB's are in the way, and ADA asks."""

    def __init__(self, slurm, name):
        self.slurm, self.usual = slurm, ["-J", name, "-t60"]
        self._undo, self._is_known = [], False

    def close(self):
        self.slurm.empty()
        for command in reversed(self._undo):
            self.slurm.run(*command.split())
        if any("reservation" in command for command in self._undo):
            self.wait_for_settings()

    def change(self, command, undo=None):
        self.slurm.run(*command.split())
        self._undo += [undo] if undo else []
        self._is_known = False

    def reserve(self, **reservations):
        for name, settings in reservations.items():
            create = f"scontrol create reservation={name} {settings}"
            self.change(create, f"scontrol delete reservation={name}")
        self.wait_for_settings()

    def wait_for_settings(self):
        """Any poll that begins after this reads them anew, unless one has meanwhile."""
        self.slurm.wait_for_polls(1)
        time.sleep(_DESCRIBE_SECONDS)
        self._is_known = False

    def submit(self, options="", user=ADA):
        """Options after a colon are those of a further component."""
        first, *others = (part.split() for part in options.split(" : "))
        words = [*self.usual, *first, "--parsable", "-o/dev/null", "--wrap=sleep 600"]
        words += [word for part in others for word in (":", *self.usual, *part)]
        self._is_known = False
        return int(self.slurm.run("sbatch", *words, user=user).stdout)

    def run(self, options="", user=BOB):
        self.starts(job_id := self.submit(options, user))
        return job_id

    def starts(self, job_id, once_gone=()):
        """Slurm starts it, and not before these jobs are cancelled."""
        if once_gone:
            assert self.slurm.field(job_id, "%T") == "PENDING"
            self.slurm.run("scancel", *once_gone)
        eventually(lambda: "RUNNING" in self.slurm.field(job_id, "%T"))
        self._is_known = False

    def catch_up(self):
        """Until answers rest on a poll that shows a later job than any of the test's."""
        if self._is_known:
            return
        marker = self.slurm.submit("--hold", "-t1")
        with self.slurm.client() as client:

            def is_listed():
                try:
                    return client.job(marker)
                except RefusedError:
                    return None

            eventually(is_listed)
        self._is_known = True

    def swhen(self, *arguments, user=ADA):
        self.catch_up()
        result = self.slurm.swhen(*arguments, user=user, check=False)
        return result.stdout + result.stderr

    def forecast(self, options="", user=ADA):
        self.catch_up()
        asked = ["forecast", "--json", *self._words(options)]
        said = json.loads(self.slurm.swhen(*asked, user=user, check=False).stdout)
        wait = said["bounds"][0]["seconds"] if said["wait"] else None
        return Answer(said["status"], wait, said["reason"], said)

    def note(self, options="", user=ADA):
        """swhen's lines on `sbatch --test-only`."""
        self.catch_up()
        asked = ["sbatch", "--test-only", *self._words(options), "--wrap=true"]
        said = self.slurm.run(*asked, user=user, check=False).stderr
        return "\n".join(re.findall("swhen: (.*)", said))

    def job(self, job_id, user=ADA):
        self.catch_up()
        said = json.loads(self.slurm.swhen("job", job_id, "--json", user=user).stdout)
        wait = said["start"] and said["start"] - said["forecast"]["as_of"]
        return Answer(said["forecast"]["status"], wait, said["why"], said)

    def expect(self, options, status, wait, why=""):
        """Asks in both ways before submission, then submits the job and asks again."""
        before, note = self.forecast(options), self.note(options)
        assert (before.status, before.wait) == (status, wait), before.why
        assert _wait_in(note) == wait, note
        after = self.job(self.submit(options))
        assert (after.status, after.wait) == (status, wait), after.why
        assert re.search(why, after.why)
        if status != "OK":
            assert re.search(why, before.why)
            assert re.search(why, note)
        return after

    def expect_at_once(self, options):
        before = self.forecast(options)
        assert before.wait == AT_ONCE, before.why
        assert self.note(options).startswith("likely to start within a minute")
        return self.run(options, ADA)

    def _words(self, options):
        return " : ".join(" ".join([*self.usual, part]) for part in options.split(" : ")).split()


def _wait_in(note):
    if match := re.match(r"likely to start in about ([\d.]+) (min|h)", note):
        return float(match[1]) * {"min": MINUTE, "h": HOUR}[match[2]]
    return 0 if note.startswith("likely to start within a minute") else None
