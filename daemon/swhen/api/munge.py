"""MUNGE credentials, through libmunge.

A credential proves the uid of whoever made it, and can be decoded only once.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from swhen.jobs.errors import SwhenError

METADATA_KEY = "munge-credential"
_PAYLOAD = b"swhen"
"""Keeps a credential that was made for Slurm from passing for one of ours."""
_OPTION_SOCKET = 8


class MungeError(SwhenError):
    pass


def encode(socket: str | None = None) -> str:
    """A credential for this process's user, from the munged at `socket` or the usual one."""
    credential = ctypes.c_char_p()
    with _context(socket) as (munge, context):
        failed = munge.munge_encode(ctypes.byref(credential), context, _PAYLOAD, len(_PAYLOAD))
        text = credential.value
        _free(credential)
        if failed or not text:
            raise MungeError(f"MUNGE cannot vouch for you: {_complaint(munge, context)}")
    return text.decode()


def decode(credential: str, socket: str | None = None) -> int:
    """The uid of a credential's maker."""
    payload, length, uid = ctypes.c_void_p(), ctypes.c_int(), ctypes.c_uint()
    with _context(socket) as (munge, context):
        results = map(ctypes.byref, (payload, length, uid))
        failed = munge.munge_decode(credential.encode(), context, *results, None)
        content = ctypes.string_at(payload, length.value) if payload else b""
        _free(payload)
        if failed:
            raise MungeError(f"MUNGE refused the credential: {_complaint(munge, context)}")
    if content != _PAYLOAD:
        raise MungeError("the MUNGE credential was not made for swhen")
    return uid.value


@cache
def _library() -> ctypes.CDLL:
    try:
        munge = ctypes.CDLL("libmunge.so.2")
    except OSError as error:
        raise MungeError(f"MUNGE is not installed: {error}") from error
    munge.munge_ctx_create.restype = ctypes.c_void_p
    munge.munge_ctx_strerror.restype = ctypes.c_char_p
    return munge


@contextmanager
def _context(socket: str | None) -> Iterator[tuple[ctypes.CDLL, ctypes.c_void_p]]:
    munge = _library()
    context = ctypes.c_void_p(munge.munge_ctx_create())
    try:
        if socket:
            munge.munge_ctx_set(context, _OPTION_SOCKET, socket.encode())
        yield munge, context
    finally:
        munge.munge_ctx_destroy(context)


def _complaint(munge: ctypes.CDLL, context: ctypes.c_void_p) -> str:
    return bytes(munge.munge_ctx_strerror(context) or b"no reason given").decode(errors="replace")


def _free(pointer: ctypes.c_char_p | ctypes.c_void_p) -> None:
    _library().free(pointer)
