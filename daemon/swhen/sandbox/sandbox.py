"""A private Slurm with the plugin and a trained daemon, for as long as a `with` block lasts."""

import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from swhen.client import Client, NoDaemonError, Status, Submission
from swhen.evaluation.synthetic import synthesize
from swhen.history.importing import import_logs
from swhen.history.store import open_store
from swhen.jobs.errors import SwhenError
from swhen.jobs.site import Site
from swhen.jobs.units import DAY
from swhen.jobs.users import user_name
from swhen.sandbox.cluster import Cluster, missing_packages
from swhen.sandbox.layout import default_site_file
from swhen.sandbox.reaper import Reaper
from swhen.service.workers.trainer import train_models
from swhen.sites.site_file import SiteFile, read_site_file
from swhen.wait.model import TooLittleHistoryError
from swhen.wait.registry import DEFAULT_MODEL

_SYNTHETIC_DAYS, _SYNTHETIC_JOBS = 60, 50_000
_MAX_PARENT_LENGTH = 64
"""Of the temporary folder: the path of a Unix socket inside must stay within 107 bytes."""

Settings = Mapping[str, Mapping[str, object]]
"""Sections of swhen.toml."""


class Sandbox:
    def __init__(self, cluster: Cluster, plugin_settings: Sequence[str] = ()) -> None:
        self.cluster = cluster
        self.db = cluster.folder / "history.db"
        self.address = f"unix:{cluster.folder}/swhen.sock"
        self.plugin_socket = cluster.folder / "plugin.sock"
        lines = [f"Socket={self.plugin_socket}", *plugin_settings]
        (cluster.folder / "job_submit_swhen.conf").write_text("\n".join(lines) + "\n")

    @property
    def environment(self) -> dict[str, str]:
        """With this, `sbatch` and `swhen` reach the sandbox."""
        path = [self.cluster.folder / "bin", *os.get_exec_path(), Path(sys.executable).parent]
        return self.cluster.environment | {
            "PATH": os.pathsep.join(map(str, path)),
            "SWHEN_ADDRESS": self.address,
            "SWHEN_MUNGE_SOCKET": str(self.cluster.folder / "munge.sock"),
            "SWHEN_CONFIG": str(self.cluster.folder / "swhen.toml"),
            "SWHEN_DB": str(self.db),
            "SWHEN_DAEMON_PID": str(self.cluster.pids.get("swhend", "")),
        }

    def write_settings(self, settings: Settings | None = None) -> Path:
        sections: dict[str, dict[str, object]] = {
            "api": {"socket": self.address.removeprefix("unix:")},
            "plugin": {"socket": str(self.plugin_socket), "user": user_name(os.geteuid())},
            "slurm": {"poll_seconds": 1, "describe_seconds": 3, "stale_seconds": 30},
            "accounting": {"history_days": 0, "sync_minutes": 0.5, "pause_seconds": 0},
        }
        for name, values in (settings or {}).items():
            sections.setdefault(name, {}).update(values)
        lines = [f"db = {json.dumps(str(self.db))}"]
        for name, values in sections.items():
            lines += [f"[{name}]", *(f"{key} = {json.dumps(v)}" for key, v in values.items())]
        config = self.cluster.folder / "swhen.toml"
        config.write_text("\n".join(lines) + "\n")
        return config

    def start_daemon(self, settings: Settings | None = None, waits: bool = True) -> None:
        """If it `waits`, it returns once the daemon has read the queue."""
        config = self.write_settings(settings)
        command = [sys.executable, "-P", "-m", "swhen.cli.daemon", "--config", str(config)]
        self.cluster.start_server("swhend", command)
        if waits:
            self.cluster.wait_for("swhend", self.has_read_the_queue)

    def has_read_the_queue(self) -> bool:
        with Client(self.address) as client:
            try:
                return client.forecast(Submission()).status is not Status.STALE
            except NoDaemonError:
                return False


@contextmanager
def open_sandbox(
    nodes: int = 8,
    history: Path | None = None,
    slurm_settings: Sequence[str] = (),
    settings: Settings | None = None,
    plugin_settings: Sequence[str] = (),
    synthetic: bool = True,
    site: Path | SiteFile | None = None,
    trained: Path | None = None,
) -> Iterator[Sandbox]:
    """The daemon is trained on `history`, or else on a synthetic history of this very cluster.

    With neither, it starts sooner and knows only the jobs that it sees. The three kinds of settings
    are for slurm.conf, swhen.toml and job_submit_swhen.conf. A `site` takes the place of `nodes`.
    A store that `train_store` has made for the same site, as `trained`, is copied to save time.
    """
    site = read_site_file(site) if isinstance(site, Path) else site or default_site_file(nodes)
    if missing := missing_packages():
        raise SwhenError(f"the sandbox needs these packages: {' '.join(missing)}")
    parent = tempfile.gettempdir()
    folder = Path(
        tempfile.mkdtemp("", "swhen-", parent if len(parent) < _MAX_PARENT_LENGTH else "/tmp")
    )
    with closing(Reaper(folder)) as reaper:
        folder.chmod(0o755)
        cluster = Cluster(folder, reaper, site, slurm_settings)
        sandbox = Sandbox(cluster, plugin_settings)
        if history:
            import_logs(sandbox.db, [history])
        model = str((settings or {}).get("training", {}).get("model", DEFAULT_MODEL))
        with ThreadPoolExecutor(1) as background:
            starting = background.submit(sandbox.cluster.start)
            try:
                if trained:
                    shutil.copy(trained, sandbox.db)
                else:
                    train_store(sandbox.db, cluster.site, model, synthetic and history is None)
                starting.result()
            except BaseException:
                reaper.close()  # So that the start fails now, and the thread with it.
                raise
        sandbox.start_daemon(settings)
        yield sandbox


def train_store(db: Path, site: Site, model: str = DEFAULT_MODEL, synthetic: bool = True) -> None:
    with open_store(db, create=True) as store:
        if synthetic:
            store.set_site(site)
            store.jobs.add(synthesize(site, _synthetic_days(site), seed=1, end=_last_monday()))
        with suppress(TooLittleHistoryError):  # The daemon says so with each answer.
            list(train_models(store, model))


def _synthetic_days(site: Site) -> int:
    """Fewer where short time limits would make too many jobs to train on quickly."""
    jobs_a_week = len(synthesize(site, 7, seed=1, end=_last_monday()))
    return max(1, min(_SYNTHETIC_DAYS, 7 * _SYNTHETIC_JOBS // (jobs_a_week or 1)))


def _last_monday() -> int:
    """At 00:00 UTC. The workload follows the week, so every sandbox learns from the same jobs."""
    now = int(time.time())
    return now - (now - 4 * DAY) % (7 * DAY)  # The epoch fell on a Thursday.
