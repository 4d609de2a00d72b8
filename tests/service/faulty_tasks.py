"""Tasks for workers, in a module that a new process can import."""

import os
import signal
import threading
import time


def fails(config, report):
    raise KeyError


def hangs(config, report):
    time.sleep(600)


def freezes_in_a_message(config, report):
    """The message is larger than the pipe, which is not read until the process has stopped."""
    report(os.getpid())
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGSTOP]).start()
    report(bytes(10**7))
