"""Threads and workers that fail or hang are seen to, and started again."""

import os
import socket
import threading
from contextlib import closing

import pytest

from service.faulty_tasks import fails, freezes_in_a_message, hangs
from support import eventually, job
from swhen.history.store import open_store
from swhen.jobs.site import Site
from swhen.service import socket_probe, threads
from swhen.service.config import Config
from swhen.service.queue.polled import PolledQueue
from swhen.service.sockets import Listener
from swhen.service.status import StatusTracker
from swhen.service.store_writer import StoreWriter, WriteBatch
from swhen.service.workers import process
from swhen.service.workers.process import Ended
from swhen.service.workers.supervisor import WorkerSupervisor


@pytest.fixture(autouse=True)
def _no_failures_yet(monkeypatch):
    monkeypatch.setattr(threads, "_failures", {})


def test_the_writer_outlives_a_batch_that_it_fails_on(tmp_path, left_out):
    with open_store(tmp_path / "db", create=True) as store:
        tracker = StatusTracker(PolledQueue("boosted", 60))
        with closing(StoreWriter(tmp_path / "db", tracker)) as writer:
            writer.add(WriteBatch([job(1, 100)], polled=100, site=Site(name=b"not JSON")))
            writer.add(WriteBatch([job(2, 100)]))
            assert [each.job_id for each in eventually(store.jobs.read)] == [2]
    assert left_out() == ["1 job could not be stored (1)"]
    assert (
        threads.recent_failures()
        == "the store-writer thread failed and was started again: TypeError"
    )


def test_a_socket_is_served_again_after_its_handler_fails(tmp_path):
    replies = iter([None, b"yes"])

    def handle(connection):
        with connection:
            connection.send(next(replies))

    def call():
        with socket.socket(socket.AF_UNIX) as caller:
            caller.settimeout(30)
            caller.connect(str(tmp_path / "sock"))
            return caller.recv(9)

    with closing(Listener(tmp_path / "sock", socket.SOCK_STREAM)) as listener:
        listener.serve(handle)
        assert (call(), call()) == (b"", b"yes")
    assert "the sock thread failed" in threads.recent_failures()


def test_the_probe_finds_a_server_that_takes_calls_and_hangs(tmp_path, monkeypatch):
    monkeypatch.setattr(socket_probe, "_PERIOD", 0.05)
    monkeypatch.setattr(socket_probe, "_TIMEOUT", 0.3)
    released = threading.Event()
    with (
        closing(Listener(tmp_path / "sock", socket.SOCK_SEQPACKET)) as listener,
        closing(socket_probe.SocketProbe()) as probe,
    ):
        listener.serve(lambda connection: released.wait() and connection.close())
        eventually(lambda: probe.failure == f"no answer comes from {tmp_path}/sock")
        released.set()
        eventually(lambda: not probe.failure)


def test_the_death_of_any_other_thread_is_shown_for_a_while(monkeypatch):
    monkeypatch.setattr(threading, "excepthook", threads.record_death)
    (thread := threading.Thread(target=int, args=["x"])).start()
    thread.join()
    assert threads.recent_failures() == "the Thread (int) thread died: ValueError"
    monkeypatch.setattr(threads, "_SHOWN_FOR", 0)
    assert threads.recent_failures() == ""


def test_workers_that_fail_hang_or_freeze_are_ended_with_the_cause(monkeypatch):
    monkeypatch.setattr(process, "_LONGEST_PAUSE_IN_A_MESSAGE", 1)
    endings = {}

    def listen():
        for task, message in workers.listen(0):
            if isinstance(message, Ended):
                endings[task] = message.failure
            else:
                os.waitid(os.P_PID, message, os.WSTOPPED)
        return len(endings) == 3

    with closing(WorkerSupervisor()) as workers:
        for task, patience in (fails, 600), (hangs, 1), (freezes_in_a_message, 600):
            workers.start(task, Config(), 0, patience)
        eventually(listen, 120)
    assert endings == {
        fails: "its process failed with KeyError",
        hangs: "its process said nothing for 1 s",
        freezes_in_a_message: "its process stopped in the middle of a message",
    }
