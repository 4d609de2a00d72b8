"""The plugin's C under AddressSanitizer and UBSan, against a daemon that misbehaves."""

import os
import queue
import random
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from real_slurm import require
from swhen.service.plugin_wire import MAX_REPLY, decode_call, encode_reply
from swhen.slurm.compiler import PLUGIN_SOURCE

GOOD = encode_reply(["odds 5%", "soon"])
NOTE = "swhen: odds 5%|swhen: soon"
LATE = object()
REST_SECONDS = 1.05


@pytest.fixture(scope="module")
def harness(tmp_path_factory):
    require(Path("/usr/include/slurm/slurm.h").exists(), "Slurm's headers")
    program = tmp_path_factory.mktemp("plugin") / "harness"
    flags = ["-g", "-Wall", "-Wextra", "-Werror", "-fsanitize=address,undefined"]
    sources = [Path(__file__).with_name("harness.c"), PLUGIN_SOURCE]
    build = ["cc", *flags, "-fno-sanitize-recover=all", "-o", program, *sources, "-lslurm"]
    subprocess.run(build, check=True)
    return program


class Plugin:
    """The harness on one side of the socket, and a scripted daemon on the other."""

    def __init__(self, process, path):
        self.process, self.path = process, path
        self.calls = queue.Queue()
        self.unanswered = []
        self.reply = GOOD

    def listen(self):
        self.listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.listener.bind(str(self.path))
        self.listener.listen(1000)
        threading.Thread(target=self._serve, daemon=True).start()
        return self

    def _serve(self):
        with suppress(OSError):
            while True:
                connection, _ = self.listener.accept()
                packet = connection.recv(65536)
                if self.reply is LATE:
                    self.unanswered.append(connection)
                else:
                    with connection, suppress(OSError):
                        connection.send(self.reply)
                self.calls.put(packet)

    def answer_late(self):
        while self.unanswered:
            with self.unanswered.pop() as connection, suppress(OSError):
                connection.send(encode_reply(["too late"]))

    def call(self, line="test", reply=GOOD):
        self.reply = reply
        print(line, file=self.process.stdin, flush=True)
        status, untouched, message = self.process.stdout.readline().rstrip("\n").split(" ", 2)
        assert (status, untouched) == ("0", "1")
        if self.path.exists():
            self.last_call = self.calls.get(timeout=10)
        return message


@contextmanager
def running(harness, settings="DeadlineMs=300"):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sock")
        Path(folder, "job_submit_swhen.conf").write_text(f"Socket = {path} # here\n\n{settings}\n")
        Path(folder, "slurm.conf").write_text("ClusterName=none\nSlurmctldHost=localhost\n")
        environment = os.environ | {"SLURM_CONF": f"{folder}/slurm.conf"}
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        process = subprocess.Popen([harness], env=environment, text=True, **pipes)
        plugin = Plugin(process, path)
        try:
            yield plugin
        finally:
            plugin.log = process.communicate()[1]
            plugin.answer_late()
        assert process.returncode == 0, plugin.log


def test_a_good_reply_becomes_the_message_after_any_earlier_one(harness):
    with running(harness) as plugin:
        assert plugin.listen().call() == NOTE
        assert plugin.call("test from lua") == f"from lua|{NOTE}"
        assert plugin.call("test from lua", reply=encode_reply([])) == "from lua"


def test_the_daemon_reads_what_the_plugin_writes(harness):
    with running(harness) as plugin:
        plugin.listen().call()
    call = decode_call(plugin.last_call)
    asked = call.submission
    assert (call.is_test, asked.user, asked.nodes, asked.tasks) == (True, "root", 3, None)
    assert (asked.time_limit, asked.memory_per_cpu_mb, asked.name) == (0, 500, "x" * 512)
    assert (asked.gpus_per_node, asked.gpu_type, asked.deferral) == (2, "a100", "")


def test_a_real_submission_is_told_of_and_gets_no_message(harness):
    with running(harness) as plugin:
        assert plugin.listen().call("submit") == ""
        assert not decode_call(plugin.last_call).is_test


def test_the_longest_reply_that_the_daemon_makes_is_taken(harness):
    reply = encode_reply(["a", "é\x1b" * 2000, "b"])
    assert len(reply) <= MAX_REPLY
    with running(harness) as plugin:
        assert plugin.listen().call(reply=reply).startswith("swhen: a|swhen: ??")


def test_bad_replies_leave_no_message(harness):
    seeded = random.Random(1)
    truncated = [GOOD[:length] for length in range(len(GOOD))]
    oversized = [GOOD[:-1] + b"x" * extra + b"\0" for extra in (MAX_REPLY, 5000, 100_000)]
    noise = [
        prefix + seeded.randbytes(seeded.randrange(1, 2000)) for prefix in [b"", GOOD[:14]] * 100
    ]
    unfit = [GOOD.replace(b"5", bad) for bad in (b"\x1b", b"\0", b"\xff", b"\nother: ")]
    with running(harness) as plugin:
        plugin.listen()
        for reply in truncated + oversized + noise + unfit:
            assert plugin.call("test kept", reply) == "kept", reply
            assert plugin.call() == NOTE


def test_a_late_reply_is_never_taken_for_the_next_one(harness):
    with running(harness) as plugin:
        assert plugin.listen().call(reply=LATE) == ""
        plugin.answer_late()
        assert plugin.call() == NOTE


def test_after_three_misses_it_waits_no_more_until_the_daemon_is_back(harness):
    with running(harness) as plugin:
        plugin.listen()
        assert [plugin.call(reply=LATE) for _ in range(3)] == [""] * 3
        time.sleep(REST_SECONDS)
        assert plugin.call() == "", "it waited, though the last call is still unanswered"
        assert plugin.call() == NOTE
    assert plugin.log.count("not waiting until it is back") == 1


def test_a_daemon_that_was_absent_is_used_as_soon_as_it_is_there(harness):
    with running(harness) as plugin:
        assert [plugin.call(kind) for kind in ("test", "submit") * 5] == [""] * 10
        assert plugin.listen().call() == NOTE


def test_bad_settings_are_logged_and_ignored(harness):
    settings = f"DeadlineMs=300\nDeadlineMs=9999999\nSocket=/{'x' * 200}\nwhat"
    with running(harness, settings) as plugin:
        assert plugin.listen().call() == NOTE
    assert all(f"line {number}: ignored" in plugin.log for number in (4, 5, 6))


def test_a_job_is_narrowed_only_to_one_of_its_own_partitions(harness):
    with running(harness) as plugin:
        plugin.path = Path(f"{plugin.path}.place")
        plugin.listen()
        assert plugin.call("place", encode_reply(["bb"])) == "bb|swhen:chose=bb swhen:of=a,bb,c"
        for lines in ([], ["b"], ["bbb"], ["a,bb"], ["a", "c"], ["x" * 2000]):
            assert plugin.call("place", encode_reply(lines)) == "a,bb,c|"
        for reply in (b"swhen1\0swhen: \0", b"c", LATE):
            assert plugin.call("place", reply) == "a,bb,c|"


def test_without_active_dispatch_a_job_with_a_choice_is_only_told_of(harness):
    with running(harness) as plugin:
        assert plugin.listen().call("place", encode_reply(["bb"])) == "a,bb,c|"
        assert decode_call(plugin.last_call).submission.partition == "a,bb,c"
