"""Speaking to systemd and its journal. Without them, this says nothing and logs plainly."""

import contextlib
import logging
import os
import socket
import sys

_PRIORITIES = {logging.CRITICAL: 2, logging.ERROR: 3, logging.WARNING: 4, logging.INFO: 6}


class Notifier:
    def __init__(self) -> None:
        """Takes the socket out of the environment, so that no child speaks for the daemon."""
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address

    def tell(self, **fields: object) -> None:
        """The fields are those of sd_notify(3)."""
        if not self._address:
            return
        lines = (f"{name}={value}".replace("\n", " ") for name, value in fields.items())
        message = "\n".join(lines).encode(errors="backslashreplace")
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as out:
            out.settimeout(1)
            out.sendto(message, self._address)


class _JournalFormatter(logging.Formatter):
    """The journal adds the time, and takes each line's priority from its prefix."""

    def format(self, record: logging.LogRecord) -> str:
        prefix = f"<{_PRIORITIES.get(record.levelno, 7)}>"
        return "\n".join(prefix + line for line in super().format(record).splitlines())


def configure_logging() -> None:
    handler, stream = logging.StreamHandler(), os.fstat(sys.stderr.fileno())
    if os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}":
        handler.setFormatter(_JournalFormatter())
    else:
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.INFO, handlers=[handler])
