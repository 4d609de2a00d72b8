"""A real swhend with no cluster behind it."""

import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from support import BIN, eventually


@dataclass
class Daemon:
    folder: Path
    process: subprocess.Popen

    @property
    def address(self):
        return f"unix:{self.folder}/sock"

    @property
    def log(self):
        return (self.folder / "log").read_text()


@contextmanager
def daemon_on(db, *settings):
    """Serves a copy of `db`, with further lines of TOML."""
    with tempfile.TemporaryDirectory(prefix="swhen-test-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        shutil.copy(db, folder / "history.db")
        lines = [f"db = '{folder}/history.db'", f"api.socket = '{folder}/sock'"]
        (folder / "swhen.toml").write_text("\n".join([*lines, "slurm.source = 'none'", *settings]))
        with (folder / "log").open("w") as log:
            process = subprocess.Popen(
                [BIN / "swhend", "--config", folder / "swhen.toml"], stderr=log
            )
        daemon = Daemon(folder, process)
        try:
            eventually(lambda: "answering on" in daemon.log or process.poll() is not None)
            assert process.poll() is None, daemon.log
            yield daemon
        finally:
            process.terminate()
            process.wait(30)
        assert "Traceback" not in daemon.log, daemon.log
