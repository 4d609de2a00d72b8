"""A batch script on standard input.

Unlike sbatch, swhen needs no script, and is often run where standard input is a terminal, an idle
pipe, or the list that a shell loop is reading. So it looks before it reads, and leaves alone
whatever is not a script.
"""

import os
import select
import stat
import sys
from contextlib import suppress

from swhen.jobs.errors import SwhenError
from swhen.jobs.sbatch_script import MAX_SCRIPT

_FIRST_WAIT = 0.2
_LATER_WAIT = 10.0
"""Seconds for a script to begin, and then for each further piece of it."""
_PEEK = 64
_STARTS = (b"#!", b"#SBATCH", b"#PBS", b"\xef\xbb\xbf#!")


def script_on_standard_input() -> bytes | None:
    try:
        descriptor = sys.stdin.fileno()
        if not _peek(descriptor).lstrip().startswith(_STARTS):
            return None
    except (AttributeError, OSError, ValueError):  # It is closed, or no file at all.
        return None
    content = bytearray()
    while len(content) < MAX_SCRIPT:
        if not _is_ready(descriptor, _LATER_WAIT):
            raise SwhenError("the script on standard input has not ended; /dev/stdin waits for it")
        if not (piece := os.read(descriptor, 2**16)):
            break
        content += piece
    return bytes(content)


def _is_ready(descriptor: int, seconds: float) -> bool:
    return bool(select.select([descriptor], [], [], seconds)[0])


def _peek(descriptor: int) -> bytes:
    """The first bytes, which stay there for the next reader."""
    mode = os.fstat(descriptor).st_mode
    if stat.S_ISREG(mode):
        return os.pread(descriptor, _PEEK, os.lseek(descriptor, 0, os.SEEK_CUR))
    if stat.S_ISFIFO(mode) and _is_ready(descriptor, _FIRST_WAIT):
        return _peek_into_pipe(descriptor)
    if stat.S_ISSOCK(mode) and _is_ready(descriptor, _FIRST_WAIT):
        import socket

        with socket.socket(fileno=os.dup(descriptor)) as connection:
            return connection.recv(_PEEK, socket.MSG_PEEK | socket.MSG_DONTWAIT)
    return b""


def _peek_into_pipe(descriptor: int) -> bytes:
    import ctypes

    copy, into_copy = os.pipe()
    try:
        with suppress(AttributeError):  # Only Linux has tee(2).
            tee = ctypes.CDLL(None).tee
            if tee(descriptor, into_copy, ctypes.c_size_t(_PEEK), os.SPLICE_F_NONBLOCK) > 0:
                return os.read(copy, _PEEK)
        return b""
    finally:
        os.close(copy)
        os.close(into_copy)
