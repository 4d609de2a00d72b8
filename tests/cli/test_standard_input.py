"""A script on standard input is read, and anything else there is left alone."""

import os
import pty
import socket
import sys
from contextlib import ExitStack

import pytest

from swhen.cli import standard_input
from swhen.cli.forecast_options import submission_from
from swhen.jobs.errors import SwhenError

SCRIPT = b"#!/bin/sh\n#SBATCH -N3 -t5\ntrue\n"


@pytest.fixture
def feed(tmp_path, monkeypatch):
    """Makes standard input a file of some kind, with `content` waiting in it."""
    with ExitStack() as files:

        def feed(kind, content, ends=True):
            if kind == "file":
                writer = os.open(tmp_path / "input", os.O_CREAT | os.O_WRONLY)
                reader = os.open(tmp_path / "input", os.O_RDONLY)
            elif kind == "socket":
                reader, writer = (end.detach() for end in socket.socketpair())
            else:
                reader, writer = os.pipe() if kind == "pipe" else reversed(pty.openpty())
            os.write(writer, content)
            if ends:
                os.close(writer)
            else:
                files.callback(os.close, writer)
            monkeypatch.setattr(sys, "stdin", files.enter_context(os.fdopen(reader, "rb")))

        yield feed


@pytest.mark.parametrize("kind", ["file", "pipe", "socket"])
def test_a_script_is_read(feed, kind):
    feed(kind, SCRIPT)
    asked = submission_from(["-t9"], "")
    assert (asked.nodes, asked.time_limit, asked.name) == (3, 540, "sbatch")


@pytest.mark.parametrize("kind", ["file", "pipe", "socket"])
def test_the_list_that_a_shell_loop_reads_is_left_to_it(feed, kind):
    feed(kind, b"main\ngpu\n")
    assert submission_from(["-N2"], "").nodes == 2
    assert sys.stdin.read() == b"main\ngpu\n"


@pytest.mark.parametrize(("kind", "content"), [("pipe", b""), ("socket", b""), ("tty", SCRIPT)])
def test_nothing_waits_for_a_terminal_or_an_idle_pipe(feed, kind, content):
    feed(kind, content, ends=False)
    assert submission_from([], "").nodes is None


def test_wrap_needs_no_script(feed):
    feed("pipe", SCRIPT)
    assert submission_from(["--wrap=true"], "").nodes is None
    assert sys.stdin.read() == SCRIPT


def test_a_script_that_stalls_or_lacks_its_first_line_is_an_error(feed, monkeypatch):
    monkeypatch.setattr(standard_input, "_LATER_WAIT", 0.01)
    feed("pipe", SCRIPT, ends=False)
    with pytest.raises(SwhenError, match="has not ended"):
        submission_from([], "")
    feed("pipe", b"#SBATCH -N2\n")
    with pytest.raises(SwhenError, match="standard input is not a batch script"):
        submission_from([], "")
