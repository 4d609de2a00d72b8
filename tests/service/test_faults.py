"""Whatever fails around the daemon, submissions pass, nothing is lost, and it recovers unaided."""

import multiprocessing
import os
import random
import signal
import sqlite3
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from daemons import daemon_on
from support import BIN, eventually, is_alive, needs_root, running, swhen_in_this_process
from swhen.client import Client, Status, Submission
from swhen.history.store import open_store

HASTY = ("slurm.stale_seconds = 4", "slurm.timeout_seconds = 3")
BAYES = "training.model = 'bayes'"


@pytest.fixture(scope="module")
def db(_one_slurm_for_all, tmp_path_factory):
    """A copy of the sandbox's store. Its own daemon makes way for those of these tests."""
    slurm, db = _one_slurm_for_all, tmp_path_factory.mktemp("faults") / "history.db"
    slurm.swhen("backup", db)
    slurm.swhen("train", "--db", db, "--model", "bayes")
    slurm.stop("swhend")
    yield db
    slurm.restart_daemon()


def stored(db):
    with open_store(db) as store:
        return store.jobs.read()


def wait_until_it_has_accounting(slurm, ids, jobs):
    """Each job once, with the state and the times that sacct gives."""
    slurm.empty()
    sacct = "sacct", "-aXDPn", "-S", "now-1hour", "-o", "JobIDRaw,Submit,State,End"

    def agree():
        lines = slurm.run(*sacct, env={"SLURM_TIME_FORMAT": "%s"}).stdout.splitlines()
        rows = [line.split("|") for line in lines]
        theirs = [(i, t, state.split()[0], end) for i, t, state, end in rows if int(i) in ids]
        since = min((int(row[1]) for row in theirs), default=0)
        ours = [
            (str(job.job_id), str(job.submit), job.state, str(job.end))
            for job in jobs()
            if job.job_id in ids and job.submit >= since
        ]
        return len(theirs) == len(ids) and sorted(ours) == sorted(theirs)

    eventually(agree, 120)


def write_log(path, number, jobs=4000):
    """SWF, of a week of its own in 2001."""
    first = 10**9 + number * 7 * 86400
    rows = (
        f"{10**7 + i} {i * 100} {i % 500} 60 1 -1 -1 1 600 -1 1 {i % 9} -1 -1 1 1 -1 -1\n"
        for i in range(jobs)
    )
    path.write_text(f"; UnixStartTime: {first}\n{''.join(rows)}")
    return first


@pytest.mark.timeout(900)
def test_a_hundred_kills_during_ingest_import_and_training(slurm, db, tmp_path):
    kills, ids, seeded = Counter(), set(), random.Random(8)
    context = multiprocessing.get_context("forkserver")  # So that kills fall on work, not start-up.
    context.set_forkserver_preload(["swhen.service.workers.trainer", "swhen.history.importing"])

    def check():
        with open_store(daemon.db), closing(sqlite3.connect(daemon.db)) as connection:
            assert connection.execute("PRAGMA quick_check").fetchall() == [("ok",)]

    def interrupt(kind, within, *arguments):
        """Runs the command, and kills it unless it ends first."""
        arguments = [kind, *map(str, arguments), "--db", str(daemon.db)]
        process = context.Process(target=swhen_in_this_process, args=(arguments,))
        process.start()
        process.join(seeded.uniform(0, within))
        process.kill()
        process.join()
        assert process.exitcode in (0, -signal.SIGKILL)
        kills[kind] += process.exitcode != 0
        check()

    def import_and_train():
        number = 0
        while kills["import"] < 55:
            first = write_log(tmp_path / "log.swf", number := number + 1)
            interrupt("import", 0.3, tmp_path / "log.swf")
            with closing(sqlite3.connect(daemon.db)) as connection:
                query = "SELECT count(*) FROM jobs WHERE submit BETWEEN ?1 AND ?1 + 500000"
                assert connection.execute(query, [first]).fetchone()[0] in (0, 4000)
        while kills["train"] < 35:
            interrupt("train", 1.5, "--model", "bayes")

    with daemon_on(db, BAYES, slurm=slurm) as daemon, ThreadPoolExecutor(1) as background:
        others = background.submit(import_and_train)
        for _ in range(10):
            eventually(lambda: daemon.status().snapshot_age is not None)
            ids |= {slurm.submit(script=f"sleep {seeded.randrange(3)}") for _ in range(3)}
            time.sleep(seeded.uniform(0, 1.2))  # Picks the moment of the kill, and awaits nothing.
            daemon.process.kill()
            daemon.process.wait()
            kills["swhend"] += 1
            ids.add(slurm.submit(script="true"))
            check()
            daemon.start()
        others.result()
        assert kills.total() == 100
        wait_until_it_has_accounting(slurm, ids, lambda: stored(daemon.db))
        daemon.wait_until_well()
        assert {job.key for job in stored(db)} <= {job.key for job in stored(daemon.db)}


def test_slurmdbd_down_and_slurmctld_restarted(slurm, db):
    with daemon_on(db, slurm=slurm) as daemon:
        daemon.wait_until_well()
        ids = {slurm.submit()}
        slurm.stop("slurmdbd")
        try:
            eventually(lambda: "accounting" in daemon.problems())
            ids.add(slurm.submit(script="exit 3"))
            assert "%" in slurm.note()[0]
        finally:
            slurm.sandbox.cluster._start_slurm_daemon("slurmdbd", "slurmdbd")
        slurm.restart_controller()
        ids.add(slurm.submit())
        daemon.wait_until_well()
        wait_until_it_has_accounting(slurm, ids, lambda: stored(daemon.db))


def test_a_hung_squeue_and_a_frozen_poller(slurm, db, tmp_path):
    hang, squeue = tmp_path / "hang", tmp_path / "squeue"
    real = slurm.run("sh", "-c", "command -v squeue").stdout.strip()
    squeue.write_text(f'#!/bin/sh\n[ -e {hang} ] && exec sleep 600\nexec {real} "$@"\n')
    squeue.chmod(0o755)
    env = {"PATH": f"{tmp_path}:{slurm.env['PATH']}"}
    with daemon_on(db, *HASTY, "slurm.source = 'commands'", slurm=slurm, env=env) as daemon:
        daemon.wait_until_well()
        hang.touch()
        eventually(lambda: "squeue gave no answer in 3 s" in slurm.note()[0])
        assert slurm.note()[0].startswith("no odds: swhend last read the queue ")
        ids = {slurm.submit()}
        hang.unlink()
        daemon.wait_until_well()

        hang.touch()
        children = psutil.Process(daemon.process.pid).children
        (sleeper,) = eventually(lambda: running("sleep", children(True)))
        poller = sleeper.parent()
        poller.suspend()
        hang.unlink()
        status = eventually(lambda: (now := daemon.status()).snapshot_age > 4.5 and now)
        assert not status.gives_odds
        assert "swhend last read the queue" in dict(status.problems)["odds"]
        eventually(lambda: not poller.is_running())
        assert "queue: no poll has come for over 4 s" in daemon.log
        ids.add(slurm.submit())
        daemon.wait_until_well()
        assert "its process said nothing for 10 s" in daemon.log
        assert not is_alive(sleeper)
        wait_until_it_has_accounting(slurm, ids, lambda: stored(daemon.db))


def test_absurd_jobs_cost_only_themselves(slurm, db):
    def swhen(*arguments):
        return slurm.swhen(*arguments, env={"SWHEN_ADDRESS": daemon.address}, check=False)

    with daemon_on(db, slurm=slurm) as daemon, Client(daemon.address) as client:
        daemon.wait_until_well()
        greedy = slurm.submit("-H", "--gpus=9300000000000000000")
        late, plain = slurm.submit("--begin=now+9999999days"), slurm.submit("-H")
        eventually(lambda: {late, plain} <= {job.job_id for job in stored(daemon.db)})
        eventually(lambda: len(client.pending_jobs().jobs) == 3 and daemon.status().left_out)
        assert f"left out  1 job could not be stored ({greedy})" in swhen("status").stdout
        assert {str(greedy), str(late), str(plain)} <= set(swhen().stdout.split())
        assert "after the year 9998" in swhen("job", late).stdout
        huge = swhen("forecast", "-n", 2_000_000_000, "-c", 2_000_000_000)
        assert huge.stderr.startswith("swhen: no odds: partition main has no node with 2,000,")
        assert [each.stage for each in daemon.status().left_out] == ["stored"]
        assert daemon.problems() == {}


def test_a_reload_with_dispatch_active_while_slurmctld_is_down(slurm, db):
    settings = "dispatch.mode = 'active'", "slurm.timeout_seconds = 10"
    with daemon_on(db, *settings, slurm=slurm) as daemon:
        daemon.wait_until_well()
        slurm.stop("slurmctld")
        try:
            daemon.reload(*settings, "api.operators = ['ada']")
            assert daemon.status().dispatch == "active"
        finally:
            slurm.restart_controller()
        eventually(lambda: "%" in "".join(slurm.note()))
        assert "sockets" not in daemon.log


@needs_root
def test_a_full_disk(slurm, db, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    script = f'mount -t tmpfs -o size=32m none {disk} && cp {db} {disk}/db && exec "$@"'
    prefix = "unshare", "--mount", "sh", "-c", script, "sh"
    with daemon_on(db, f"db = '{disk}/db'", slurm=slurm, prefix=prefix) as daemon:

        def inside(*arguments):
            enter = "nsenter", "--mount", f"--target={daemon.process.pid}"
            return subprocess.run([*enter, *arguments], capture_output=True, text=True)

        def jobs():
            (tmp_path / "copy").unlink(missing_ok=True)
            inside(BIN / "swhen", "backup", "--db", disk / "db", tmp_path / "copy")
            return stored(tmp_path / "copy")

        daemon.wait_until_well()
        assert "No space" in inside("cp", "/dev/zero", disk / "filler").stderr
        ids = set()
        eventually(
            lambda: ids.add(slurm.submit("-t1")) or "full" in daemon.problems().get("store", "")
        )
        assert "%" in slurm.note()[0]
        inside("rm", disk / "filler")
        daemon.wait_until_well()
        wait_until_it_has_accounting(slurm, ids, jobs)
        with open_store(tmp_path / "copy") as store:
            assert ids <= {
                each.key.base_id for each in store.snapshots.read(int(time.time()) - 600)
            }


def test_a_clock_that_jumps_ahead_and_back(slurm, db, tmp_path):
    """Simulated: the daemon and its workers are given a `time.time` that can be shifted.

    gRPC is not, since its C core would hold the deadlines against the real clock.
    """
    offset = tmp_path / "offset"
    offset.write_text("0")
    (tmp_path / "sitecustomize.py").write_text(
        "import pathlib, sys, time\n"
        "def shifted(real=time.time):\n"
        "    is_grpc = sys._getframe(1).f_globals.get('__package__') == 'grpc'\n"
        f"    return real() + (0 if is_grpc else int(pathlib.Path('{offset}').read_text()))\n"
        "time.time = shifted\n"
    )
    env = {"PYTHONPATH": os.pathsep.join(filter(None, [str(tmp_path), os.getenv("PYTHONPATH")]))}
    settings = BAYES, "accounting.window_hours = 2400", "retention.job_days = 100"
    with daemon_on(db, *settings, slurm=slurm, env=env) as daemon, Client(daemon.address) as client:
        daemon.wait_until_well()
        ids = {slurm.submit("-N4", "--exclusive"), waiting := slurm.submit("-N4")}
        for jumps, days in enumerate((500, -2, 0), 1):
            offset.with_suffix(".new").write_text(str(days * 86400))
            offset.with_suffix(".new").replace(offset)
            eventually(lambda: daemon.log.count("the clock has jumped") >= jumps)  # noqa: B023
            ids.add(slurm.submit())
            eventually(lambda: daemon.status().pending_jobs == len(ids) - 1)
            daemon.wait_until_well()
            assert client.forecast(Submission()).status is Status.OK
            assert client.job(waiting).state == "PENDING"
        assert "%" in slurm.note()[0]
        wait_until_it_has_accounting(slurm, ids, lambda: stored(daemon.db))
        assert {job.key for job in stored(db)} <= {job.key for job in stored(daemon.db)}
        assert daemon.status().accounted_until <= time.time()


def test_calls_to_slurm_are_counted_and_do_not_grow_with_questions(slurm, db):
    settings = (
        "slurm.poll_seconds = 3600",
        "slurm.stale_seconds = 7200",
        "accounting.enabled = false",
    )
    with daemon_on(db, *settings, slurm=slurm) as daemon, Client(daemon.address) as client:
        daemon.wait_until_well()
        before = daemon.status()
        for _ in range(20):
            client.advise(Submission(nodes=2))
            client.pending_jobs()
            slurm.note()
        eventually(lambda: daemon.status().plugin_calls == before.plugin_calls + 20)
        assert daemon.status().slurm_calls == before.slurm_calls > 0
