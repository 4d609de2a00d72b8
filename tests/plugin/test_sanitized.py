"""The plugin's C under AddressSanitizer and UBSan, against a daemon that misbehaves."""

import os
import queue
import random
import socket
import subprocess
import tempfile
import threading
import time
from collections import namedtuple
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from real_slurm import require
from swhen.service.plugin.protocol import MAX_REPLY, decode_request, encode_reply
from swhen.slurm.compiler import PLUGIN_SOURCE

GOOD = encode_reply(["odds 5%", "soon"])
NOTE = "swhen: odds 5%|swhen: soon"
LATE = object()
REST_SECONDS = 1.05
"""Outlasts the plugin's REST_MS, which is a span on the clock and shows no sign when it ends."""
GRANT = encode_reply(["granted"])
GUARDED = "DeadlineMs=300\nGuardExpansion=yes"

Screened = namedtuple("Screened", "passes site_factor marks message")
UNTOUCHED = Screened(True, 0, "", "")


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

    def screen(self, line, reply=GOOD):
        self.reply = reply
        print(line, file=self.process.stdin, flush=True)
        status, factor, marks, message = self.process.stdout.readline().rstrip("\n").split("|")
        return Screened(status == "0", int(factor), marks, message)

    def heard(self):
        return decode_request(self.calls.get(timeout=10))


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
    call = decode_request(plugin.last_call)
    asked = call.submission
    assert (call.kind, asked.user, asked.nodes, asked.tasks) == ("test", "root", 3, None)
    assert (asked.time_limit, asked.memory_per_cpu_mb, asked.name) == (0, 500, "x" * 512)
    assert (asked.gpus_per_node, asked.gpu_type, asked.deferral) == (2, "a100", "")


def test_a_real_submission_is_told_of_and_gets_no_message(harness):
    with running(harness) as plugin:
        assert plugin.listen().call("submit") == ""
        assert decode_request(plugin.last_call).kind == "submit"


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
        assert decode_request(plugin.last_call).submission.partition == "a,bb,c"


def test_a_call_says_how_long_it_is_waited_for(harness):
    with running(harness) as plugin:
        plugin.listen().call()
        asked = decode_request(plugin.last_call)
        plugin.call("submit")
    assert asked.deadline - asked.sent == pytest.approx(0.3, abs=0.001)
    assert decode_request(plugin.last_call).deadline is None


def test_a_job_that_opts_in_with_a_sound_range_is_registered_and_none_is_refused(harness):
    ranges = {
        "nodes=2|most=64|comment=swhen:malleable": "2-64",
        "nodes=4|most=4|comment=run 7, swhen:malleable=1-8 again": "1-8",
        "comment=swhen:malleable=3-3": "3-3",
        "nodes=2|most=64|comment=run 7": None,
        "nodes=2|most=64|comment=swhen:malleableness": None,
        "comment=swhen:malleable": None,
        "nodes=2|most=4|array=1-3|comment=swhen:malleable": None,
        "nodes=2|most=4|component=0|comment=swhen:malleable": None,
    }
    for bad in ("", "8-2", "0-4", "2", "2-", "2-4x", "2--4", "-1-4", "2-4294967300"):
        ranges[f"nodes=2|most=4|comment=swhen:malleable={bad}"] = None
    with running(harness, GUARDED) as plugin:
        for fields, expected in ranges.items():
            marks = f"swhen:malleable={expected}" if expected else ""
            assert plugin.screen(f"job {fields}") == UNTOUCHED._replace(marks=marks), fields


def test_the_guard_lets_an_expander_through_only_on_the_daemon_s_word(harness):
    expander = "job nodes=2|dependency=afterok:3,ExPand:7"
    with running(harness, GUARDED) as plugin:
        assert plugin.screen(expander).message.endswith("swhend did not answer")
        plugin.listen()
        for reply in (encode_reply([]), GRANT[:-1], encode_reply(["granted", "not"]), LATE):
            assert not plugin.screen(expander, reply).passes
            granted = plugin.screen(expander, GRANT)
            assert granted == (True, 500_000_000, "swhen:expands=7 swhen:granted", "")
        assert plugin.screen(expander, encode_reply(["no grant"])).message == "swhen: no grant"


@pytest.mark.parametrize("settings", ["", GUARDED])
def test_a_companion_is_marked_and_sped_up_only_on_the_daemon_s_word(harness, settings):
    companion, mark = "job nodes=2|comment=swhen:companion=7", "swhen:companion=7"
    with running(harness, settings) as plugin:
        assert plugin.screen(companion) == UNTOUCHED
        plugin.listen()
        assert plugin.screen(companion, GRANT) == (True, 500_000_000, mark, "")
        call = plugin.heard()
        assert (call.kind, call.job_id) == ("companion", 7)
        assert plugin.screen(companion, encode_reply(["granted in turn"])) == (True, 0, mark, "")
        assert plugin.screen(companion, encode_reply(["no grant"])) == UNTOUCHED
        assert [plugin.heard().kind for _ in range(3)] == ["companion", "companion", "submit"]
        for comment in ("", "0", "7x", "-7", "7 8", "4294967303"):
            assert plugin.screen(f"job comment=swhen:companion={comment}") == UNTOUCHED
            assert plugin.heard().kind == "submit", comment


def test_the_guard_asks_before_a_merge_and_refuses_a_later_dependency_outright(harness):
    with running(harness, GUARDED) as plugin:
        assert not plugin.screen("edit id=8|nodes=0").passes
        plugin.listen()
        assert not plugin.screen("edit id=8|dependency=EXPAND:7", GRANT).passes
        assert plugin.screen("edit id=8|nodes=0", GRANT) == UNTOUCHED
        call = plugin.heard()
    assert (call.kind, call.job_id) == ("merge", 8)
    assert "cannot be made an expander after its submission" in plugin.log


def test_the_guard_with_no_daemon_leaves_alone_all_that_is_no_expansion(harness):
    lines = ["job dependency=afterok:7", "edit id=7|minutes=5", "edit id=7|dependency=singleton"]
    with running(harness, GUARDED) as plugin:
        for line in [*lines, "edit id=7|nodes=1", "edit id=7|nodelist=n1"]:
            assert plugin.screen(line) == UNTOUCHED, line


def test_without_the_guard_every_expansion_passes_and_resizes_are_reported(harness):
    with running(harness) as plugin:
        plugin.listen()
        assert plugin.screen("job dependency=expand:7") == (True, 0, "swhen:expands=7", "")
        assert plugin.heard().kind == "expand"
        for edit in ("id=1|dependency=expand:7", "id=2|nodes=0", "id=3|nodelist=n1"):
            assert plugin.screen(f"edit {edit}") == UNTOUCHED
        reports = [plugin.heard(), plugin.heard()]
    assert [(call.kind, call.job_id) for call in reports] == [("resize", 2), ("resize", 3)]


def test_a_job_whose_every_text_is_too_long_still_makes_a_whole_call(harness):
    with running(harness) as plugin:
        assert plugin.listen().call("verbose") == NOTE
    call = decode_request(plugin.last_call)
    assert call.deadline is not None
    assert call.submission.has_dependency
    assert (call.is_plain, call.is_one_job) == (False, False)
    assert {"--gres", "--constraint", "--array", "--exclude"} <= set(call.submission.unmodelled)


def test_an_older_plugin_s_call_is_understood():
    items = "swhen1 kind=test sent_ms=1000 uid=0 nodes=2 special=1 tres_per_node=gres:gpu:2 begin=9"
    call = decode_request(items.replace(" ", "\0").encode() + b"\0")
    asked = call.submission
    assert (asked.nodes, asked.gpus_per_node, asked.begin, asked.begins_later) == (2, 2, 9, True)
    assert (asked.has_constraints, asked.unmodelled, call.is_plain) == (
        True,
        ("constraints",),
        False,
    )
