"""What steady_queue.py and frozen_queue.py share: a real Slurm, its users, and daemons to ask."""

import argparse
import json
import os
import pwd
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import grpc

from swhen.api import forecast_pb2 as pb
from swhen.api.convert import to_message
from swhen.api.forecast_pb2_grpc import ForecastsStub
from swhen.client import parse_submission
from swhen.history.backup import back_up
from swhen.jobs.errors import SwhenError
from swhen.sandbox.layout import CLUSTER
from swhen.sandbox.sandbox import Sandbox, open_sandbox
from swhen.service.direct.own_history import history_of
from swhen.sites.site_file import read_site_file

Record = dict[str, Any]
"""A line of a run's JSON."""

OURS, PEER, ALONE = "swhen", "peer", "alone"
POLL_SECONDS = 2
_FIELDS = (
    "JobID,JobIDRaw,User,Account,Partition,QOS,Submit,Eligible,Start,End,Timelimit,ReqCPUS,ReqNodes,"
    "NCPUS,NNodes,ReqTRES,AllocTRES,NodeList,Constraints,Priority,State,WorkDir,JobName,SubmitLine"
)
_IDS_OF_A_RUN = 100_000
_TIMEOUT = 10


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--peer", type=Path, help="a built checkout, or a folder with swhen(d)")
    parser.add_argument("--output", type=Path, help="for questions, answers and outcomes, as JSON")
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--record", type=Path, metavar="FILE", help="ask nothing; write a history")
    mode.add_argument("--history", type=Path, metavar="FILE", help="train on it, ask and score")
    mode.add_argument("--score", type=Path, metavar="FILE", help="score an earlier --output")


def read_records(path: Path) -> list[Record]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def system_users(count: int) -> list[str]:
    """Jobs need real accounts, and every system has some that nobody logs in to."""
    found = sorted((each.pw_uid, each.pw_name) for each in pwd.getpwall() if 0 < each.pw_uid < 1000)
    if os.geteuid() != 0 or len(found) < count:
        raise SwhenError(f"this needs root and {count} system accounts, to submit jobs as them")
    return [name for _, name in found[:count]]


def make_home(sandbox: Sandbox) -> Path:
    (home := sandbox.cluster.folder / "home").mkdir()
    (home / "swhen").mkdir()
    return home


def alone(home: Path, *arguments: str) -> list[str]:
    """swhen's command line for a user who knows of no daemon, but may read this checkout."""
    user = pwd.getpwnam(system_users(1)[0])
    for path in home, *home.rglob("*"):
        os.chown(path, user.pw_uid, user.pw_gid)
    folders = (f"{name}={home}" for name in ("HOME", "XDG_RUNTIME_DIR", "XDG_DATA_HOME"))
    return [
        *("setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"),
        *("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"),
        *(
            "env",
            "SWHEN_ADDRESS=",
            "SWHEN_DB=",
            *folders,
            sys.executable,
            "-m",
            "swhen",
            *arguments,
        ),
    ]


class Run:
    """A run on a sandbox. `records` gets each question with its answers, and then the outcomes."""

    def __init__(self, sandbox: Sandbox, addresses: Mapping[str, str], output: Path | None) -> None:
        self.records: list[Record] = []
        self._environment = sandbox.environment | {"SLURM_TIME_FORMAT": "%s"}
        self._output, self._home = output, make_home(sandbox)
        back_up(sandbox.db, history_of(CLUSTER, self._home / "swhen"))
        self._daemons = {name: _stub(address) for name, address in addresses.items()}
        if output:
            output.write_text("")

    def slurm(self, *command: str, user: str = "root", **variables: str) -> str:
        account = pwd.getpwnam(user)
        result = subprocess.run(
            command,
            env=self._environment | variables,
            cwd="/tmp",
            user=account.pw_uid,
            group=account.pw_gid,
            capture_output=True,
            text=True,
        )
        if result.returncode:
            raise SwhenError(f"{' '.join(command)}: {result.stderr.strip()}")
        return result.stdout

    def submit(self, user: str, flags: Sequence[str], seconds: int) -> str:
        """The run time goes by the environment, where no daemon can read it."""
        sbatch = ["sbatch", "--parsable", "-o", "/dev/null", "--wrap", "exec sleep $RUN", *flags]
        return self.slurm(*sbatch, user=user, RUN=str(seconds)).strip()

    def pending(self) -> dict[str, int | None]:
        """Each pending job or task of an array, and when `squeue --start` says it will start."""
        rows = map(str.split, self.slurm("squeue", "--start", "-hr", "-o", "%i %S").splitlines())
        return {job: int(start) if start.isdigit() else None for job, start in rows}

    def ask_before(self, user: str, flags: Sequence[str]) -> Record:
        """About a job that is about to be submitted."""
        submission = parse_submission(flags, {})._replace(user=user, work_dir="/tmp")
        fields = {"submission": submission, "certainties": [0.5, 0.9]}
        request = to_message(fields, pb.ForecastRequest)
        answers = {}
        for name, daemon in self._daemons.items():
            try:
                said = daemon.Forecast(request, _TIMEOUT)
            except grpc.RpcError as error:
                answers[name] = _no_answer(error)
                continue
            waits = [b.seconds if b.HasField("seconds") else None for b in said.bounds]
            times = [None if wait is None else time.time() + wait for wait in waits]
            answers[name] = _answer(said, *(times or (None, None)))
        return {"question": "forecast", "asked": time.time(), "answers": answers}

    def ask_about(self, job: str, estimate: int | None) -> Record:
        """About a pending job, named as squeue names it."""
        number, _, task = job.partition("+")[0].partition("_")
        request = pb.JobsRequest(job_id=int(number), task=int(task) if task else None)
        answers = {}
        for name, daemon in self._daemons.items():
            try:
                said = daemon.ListJobs(request, _TIMEOUT).jobs[0]
            except grpc.RpcError as error:
                answers[name] = _no_answer(error)
                continue
            answers[name] = _answer(said.forecast, said.start or None, said.start_bound or None)
            answers[name]["why"] = said.why
        asked = {"question": "job", "job": job, "asked": time.time()}
        return asked | {"squeue": estimate, "answers": answers}

    def ask_alone(self, jobs: Sequence[str]) -> dict[str, Record]:
        """As a user with no daemon, whose own store is a copy of the one that it started with."""
        command = alone(self._home, "job", "--json", *jobs)
        outlooks = json.loads(self.slurm(*command))["jobs"]
        return {
            job: {"status": said["forecast"]["status"], "start": said["start"]}
            | {"bound": said["start_bound"], "why": said["why"]}
            for job, said in zip(jobs, outlooks, strict=True)
        }

    def keep(self, record: Record) -> None:
        self.records.append(record)
        if self._output:
            with self._output.open("a") as lines:
                print(json.dumps(record), file=lines)

    def keep_outcomes(self) -> None:
        """Every start of each job. Those of an array's tasks are also the array's."""
        ended = time.time()
        starts = defaultdict(list)
        for row in self._accounting("JobID,Start,NodeList").splitlines()[1:]:
            job, start, nodes = row.split("|")
            if start.isdigit() and nodes != "None assigned":  # Or it was cancelled as it waited.
                for name in {job, re.split("[_+]", job)[0]}:
                    starts[name].append(int(start))
        for job in dict.fromkeys(each["job"] for each in self.records):
            self.keep({"job": job, "starts": sorted(starts[job]), "watched_until": ended})

    def record_history(self, path: Path) -> None:
        """Once the last job has ended."""
        while self.slurm("squeue", "-h"):
            time.sleep(5)
        path.write_text(self._accounting(_FIELDS))

    def _accounting(self, fields: str) -> str:
        time.sleep(8)  # slurmctld sends its records in batches.
        return self.slurm("sacct", "-aXDP", "-S", "now-7days", "-o", fields)


def with_outcomes(records: Sequence[Record]) -> list[Record]:
    """Each question with `start`, the job's next start or None, and `watched_until`.

    A job that started while it was being asked about is left out.
    """
    outcomes = {each["job"]: each for each in records if "starts" in each}
    if not outcomes:
        raise SwhenError("there are no outcomes: the run was cut short, or asked nothing")
    questions = []
    for each in (each for each in records if "question" in each):
        outcome, asked = outcomes[each["job"]], int(each["asked"])
        start = next((t for t in outcome["starts"] if t >= asked - POLL_SECONDS), None)
        if each["question"] == "forecast" or start is None or start > asked:
            questions.append(each | {"start": start, "watched_until": outcome["watched_until"]})
    return questions


@contextmanager
def open_run(
    args: argparse.Namespace,
    site_file: Path,
    accounts: Sequence[str],
    slurm: Sequence[str] = (),
    copies: int = 1,
) -> Iterator[Run]:
    """`accounts` are further lines for sacctmgr, and the history is laid down `copies` times.

    Only one daemon could have the plugin's socket, so neither has: both learn of jobs by polling.
    """
    site = read_site_file(site_file)
    site = site.model_copy(update={"sacctmgr": [*site.sacctmgr, *accounts]})
    slurm = [*slurm, 'JobSubmitPlugins=""']
    polls = {"poll_seconds": 15 if args.record else POLL_SECONDS, "describe_seconds": 15}
    with tempfile.TemporaryDirectory() as folder:
        history = args.history and Path(folder, "history.txt")
        if history:
            history.write_text(_ending_now(args.history.read_text(), copies))
        with open_sandbox(
            site=site,
            history=history,
            slurm_settings=slurm,
            settings={"slurm": polls},
            synthetic=False,
        ) as sandbox:
            addresses = {OURS: sandbox.address}
            if args.peer and history:
                addresses[PEER] = _start_peer(sandbox, args.peer.resolve(), history)
            yield Run(sandbox, addresses, args.output)


def _ending_now(dump: str, copies: int) -> str:
    """Copies of a recording, end to end, under job ids that the run to come will not reach."""
    header, *rows = (line.split("|") for line in dump.splitlines() or [""])
    if ",".join(header) != _FIELDS or not rows:
        raise SwhenError("the history must be a file that --record wrote")
    columns = [header.index(name) for name in ("Submit", "Eligible", "Start", "End")]
    times = [int(row[column]) for row in rows for column in columns if row[column].isdigit()]
    lines = [header]
    for copy in reversed(range(copies)):
        shift = int(time.time()) - 60 - max(times) - copy * (max(times) - min(times) + 60)
        for row in map(list, rows):
            for column in columns:
                if row[column].isdigit():
                    row[column] = str(int(row[column]) + shift)
            for column in (0, 1):
                _, number, rest = re.split(r"(\d+)", row[column], maxsplit=1)
                row[column] = f"{int(number) + (copies - copy) * _IDS_OF_A_RUN}{rest}"
            lines.append(row)
    return "".join("|".join(line) + "\n" for line in lines)


def _start_peer(sandbox: Sandbox, peer: Path, history: Path) -> str:
    """It imports the history into a store of its own, and gets our daemon's settings."""
    if (peer / "daemon/swhen").is_dir():
        python = [sys.executable, "-P", "-m"]
        swhen, swhend = [*python, "swhen"], [*python, "swhen.cli.daemon"]
        variables = {"PYTHONPATH": str(peer / "daemon")}
    elif (peer / "swhend").is_file():
        swhen, swhend, variables = [str(peer / "swhen")], [str(peer / "swhend")], {"PYTHONPATH": ""}
    else:
        raise SwhenError(f"{peer} must be a checkout of swhen, or hold swhen and swhend")
    cluster = sandbox.cluster
    folder = cluster.folder / PEER
    folder.mkdir()
    settings = (cluster.folder / "swhen.toml").read_text()
    (folder / "swhen.toml").write_text(settings.replace(str(cluster.folder), str(folder)))
    for step in (["import", str(history)], ["train"]):
        command = [*swhen, *step, "--db", str(folder / sandbox.db.name)]
        if subprocess.run(command, env=cluster.environment | variables, stdout=2).returncode:
            raise SwhenError(f"the peer's `swhen {step[0]}` failed")
    cluster.start_server(PEER, [*swhend, "--config", str(folder / "swhen.toml")], variables)
    address = sandbox.address.replace(str(cluster.folder), str(folder))

    def has_read_the_queue() -> bool:
        try:
            return _stub(address).GetStatus(pb.StatusRequest(), _TIMEOUT).HasField("snapshot_age")
        except grpc.RpcError:
            return False

    cluster.wait_for(PEER, has_read_the_queue)
    return address


def _stub(address: str) -> ForecastsStub:
    return ForecastsStub(grpc.insecure_channel(address))


def _answer(said: pb.ForecastResponse, start: float | None, bound: float | None) -> Record:
    return {
        "status": pb.Status.Name(said.status),
        "reason": said.reason,
        "odds": [point.probability for point in said.wait],
        "start": start,
        "bound": bound,
    }


def _no_answer(error: grpc.RpcError) -> Record:
    failure = {"status": error.code().name, "reason": error.details()}
    return failure | {"odds": [], "start": None, "bound": None}
