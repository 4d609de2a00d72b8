"""A real swhend on a store of its own, with no cluster behind it unless it is given one."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support import BIN, eventually
from swhen.client import Client


class Daemon:
    def __init__(self, folder, slurm, env, prefix):
        self.folder, self.db = folder, folder / "history.db"
        self.config = folder / "swhen.toml"
        self.address = f"unix:{folder}/sock"
        self._slurm, self._prefix = slurm, prefix
        self._env = (slurm.env if slurm else os.environ) | (env or {})

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def configure(self, *settings):
        """Lines of TOML. Those with dotted names take the place of the usual ones."""
        usual = [f"db = '{self.db}'", f"api.socket = '{self.folder}/sock'"]
        if self._slurm:
            usual += [
                f"plugin.socket = '{self._slurm.sandbox.plugin_socket}'",
                *("slurm.poll_seconds = 1", "accounting.history_days = 1"),
                *("accounting.sync_minutes = 0.02", "accounting.pause_seconds = 0"),
            ]
        else:
            usual.append("slurm.source = 'none'")
        named = {line.partition(" =")[0] for line in settings}
        kept = [line for line in usual if line.partition(" =")[0] not in named]
        self.config.write_text("\n".join([*kept, *settings]))

    def start(self):
        with (self.folder / "log").open("a") as log:
            starts = self.log.count("answering on")
            command = [*self._prefix, BIN / "swhend", "--config", self.config]
            self.process = subprocess.Popen(command, stderr=log, env=self._env)
        eventually(
            lambda: self.log.count("answering on") > starts or self.process.poll() is not None
        )
        assert self.process.poll() is None, self.log

    def reload(self, *settings):
        """Returns what it logged on the new settings."""
        self.configure(*settings)
        seen = len(self.log)
        self.process.send_signal(signal.SIGHUP)
        return eventually(lambda: re.search("(settings: keep|reloaded).*", self.log[seen:]))[0]

    def status(self):
        with Client(self.address) as client:
            return client.status()

    def problems(self):
        return dict(self.status().problems)

    def wait_until_well(self):
        eventually(lambda: (status := self.status()).gives_odds and not status.problems, 120)


@contextmanager
def daemon_on(db, *settings, slurm=None, env=None, prefix=()):
    """Serves a copy of `db`, with further lines of TOML. `prefix` goes before its command."""
    with tempfile.TemporaryDirectory(prefix="swhen-test-") as name:
        Path(name).chmod(0o755)
        daemon = Daemon(Path(name), slurm, env, prefix)
        shutil.copy(db, daemon.db)
        daemon.configure(*settings)
        try:
            daemon.start()
            yield daemon
        finally:
            daemon.process.terminate()
            daemon.process.wait(30)
            print(daemon.log)
        assert "Traceback" not in daemon.log
