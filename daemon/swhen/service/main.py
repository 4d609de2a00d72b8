"""swhend from start to stop. A signal only sets a flag; the loop acts on it and tells systemd."""

import ctypes
import gc
import logging
import signal
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

from swhen.history.store import open_store
from swhen.jobs.units import MINUTE
from swhen.service.config import Config
from swhen.service.daemon import Daemon
from swhen.service.lockfile import lock_store
from swhen.service.systemd import Notifier
from swhen.service.threads import record_death

_SWITCH_INTERVAL = 0.0005
"""Python's default of 5 ms between threads would use up much of the plugin's deadline."""

OBJECTS_BETWEEN_COLLECTIONS = 100_000
"""Each poll makes many small tuples and few cycles, so Python's default of 700 only wastes time."""

_FULL_COLLECTION_PERIOD = 5 * MINUTE
"""Python's own would then come days apart, while each change to the site leaves caches behind."""

_TRIM_PERIOD = 10
"""glibc keeps what a burst, such as a new array, has freed in the middle of its heap."""

_M_ARENA_MAX = -8
"""For mallopt. glibc would give each thread a heap of its own, which stays at its largest size."""

_log = logging.getLogger(__name__)


def serve(config: Config, path: Path | None) -> None:
    """Run until SIGTERM or SIGINT. SIGHUP has the settings read from `path` again."""
    signals: set[int] = set()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: signals.add(received))
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    libc = ctypes.CDLL("libc.so.6")
    libc.mallopt(_M_ARENA_MAX, 1)
    sys.setswitchinterval(_SWITCH_INTERVAL)
    threading.excepthook = record_death
    systemd = Notifier()
    with (
        open_store(config.db, create=True) as store,
        lock_store(config.db, f"another swhend is using {config.db}"),
        closing(Daemon(config, store)) as daemon,
    ):
        _log.info("answering on %s", config.api.socket)
        systemd.tell(READY=1)
        collected = trimmed = time.monotonic()
        while not (stops := signals - {signal.SIGHUP}):
            if signal.SIGHUP in signals:
                signals.remove(signal.SIGHUP)
                systemd.tell(RELOADING=1, MONOTONIC_USEC=time.monotonic_ns() // 1000)
                daemon.reload(path)
                systemd.tell(READY=1)
            if time.monotonic() - collected > _FULL_COLLECTION_PERIOD:
                gc.collect()
                collected = time.monotonic()
            if time.monotonic() - trimmed > _TRIM_PERIOD:
                libc.malloc_trim(ctypes.c_size_t(0))
                trimmed = time.monotonic()
            status = daemon.tick()
            systemd.tell(**{"WATCHDOG": 1} if daemon.is_answering else {}, STATUS=status)
        _log.info("stopping on %s", signal.Signals(stops.pop()).name)
        systemd.tell(STOPPING=1)
