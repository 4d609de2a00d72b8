"""A private Slurm: munged, MariaDB, slurmdbd, slurmctld and a slurmd for each node."""

import getpass
import os
import re
import secrets
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import psutil

from swhen.jobs.errors import SwhenError
from swhen.sandbox.confinement import confine
from swhen.sandbox.layout import CLUSTER, write_slurm_files
from swhen.sandbox.reaper import Reaper
from swhen.sites.site_file import SiteFile
from swhen.slurm.compiler import build_plugin
from swhen.slurm.installation import controller_version, own_plugin_folder

PACKAGES = {
    "munged": "munge",
    "mariadbd": "mariadb-server-core",
    "mariadb-install-db": "mariadb-server-core",
    "my_print_defaults": "mariadb-client-core",
    "slurmdbd": "slurmdbd",
    "slurmctld": "slurmctld",
    "slurmd": "slurmd",
    "sbatch": "slurm-client",
}
"""Each program that the sandbox runs, and Debian's package of it."""

_START_TIMEOUT = 120
_TWO_NODES_ON_ONE_HOST = """ClusterName=probe
SlurmctldHost=localhost
NodeName=a NodeHostname=host NodeAddr=127.0.0.1
NodeName=b NodeHostname=host NodeAddr=127.0.0.1
"""
_SLURM_VARIABLES = ("SLURM", "SBATCH_", "SALLOC_", "SRUN_", "SQUEUE_", "SINFO_", "SACCT_", "SWHEN_")


def find_program(name: str) -> str | None:
    return shutil.which(name) or shutil.which(name, path="/usr/local/sbin:/usr/sbin:/sbin")


def missing_packages() -> list[str]:
    return sorted({package for name, package in PACKAGES.items() if not find_program(name)})


class Cluster:
    """A private Slurm. Everything lives in `folder`, and every process belongs to `reaper`."""

    def __init__(
        self, folder: Path, reaper: Reaper, site: SiteFile, settings: Sequence[str]
    ) -> None:
        self.folder = folder
        self.site_file = site
        self.site = site.to_site(CLUSTER)
        self.pids: dict[str, int] = {}
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(_SLURM_VARIABLES)
        } | {"SLURM_CONF": str(folder / "slurm.conf")}
        """With this, Slurm's commands reach the sandbox and no other cluster."""
        self._reaper = reaper
        for name in ("plugins", "state", "spool", "logs"):
            (folder / name).mkdir()
        (folder / "database").mkdir(0o700)
        build_plugin(folder / "plugins")
        self._confinement = confine(folder)
        self._shares_host = self._has_multiple_slurmd()
        write_slurm_files(folder, site, own_plugin_folder(_prefix()), settings, self._shares_host)
        self._write_power_programs()
        if (controller_version(_prefix()) or ()) >= (23, 11):
            (folder / "cgroup.conf").write_text("CgroupPlugin=disabled\n")

    def start(self) -> None:
        self._check_settings()
        self._start_munge()
        self._start_database()
        self._start_slurm_daemon("slurmdbd", "slurmdbd")
        self.wait_for("slurmdbd", lambda: self._output("sacctmgr", "list", "cluster") is not None)
        self._output("sacctmgr", "-i", "add", "cluster", CLUSTER)
        if self.site_file.sacctmgr:
            self._set_up_accounting()
        self.start_controller()
        nodes = self.site_file.named_nodes()
        powered = [name for name, group in nodes if group.state in ("idle", "drain")]
        for name, _ in nodes:
            (self.folder / "spool" / name).mkdir()
        for name in powered:
            self._start_slurm_daemon(f"slurmd-{name}", "slurmd", "-N", name)
        for name in powered:
            self.wait_for(f"slurmd-{name}", partial(self._has_registered, name))
        for line in self.site_file.scontrol:
            self._run_site_command("scontrol", line)

    def start_controller(self) -> None:
        self._start_slurm_daemon("slurmctld", "slurmctld")
        self.wait_for("slurmctld", lambda: "UP" in (self._output("scontrol", "ping") or ""))

    def start_server(
        self, name: str, command: Sequence[str], variables: Mapping[str, str] | None = None
    ) -> None:
        program = find_program(command[0]) or command[0]
        environment = {**self.environment, **(variables or {})}
        self.pids[name] = self._reaper.start([program, *command[1:]], environment, self.log(name))

    def log(self, name: str) -> Path:
        return self.folder / "logs" / f"{name}.log"

    def wait_for(self, name: str, is_ready: Callable[[], bool]) -> None:
        """Fails with the end of the server's log if it dies or takes too long."""
        deadline = time.monotonic() + _START_TIMEOUT
        while True:
            was_alive = psutil.pid_exists(self.pids[name])
            if is_ready():
                return
            if not was_alive or time.monotonic() > deadline:
                last_lines = self.log(name).read_text(errors="replace").splitlines()[-8:]
                raise SwhenError("\n  ".join([f"the sandbox's {name} did not start:", *last_lines]))
            time.sleep(0.1)

    def _check_settings(self) -> None:
        """This command reads slurm.conf, and asks no daemon."""
        command = ["scontrol", "show", "hostnames", "n1"]
        result = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        if result.returncode:
            lines = result.stderr.splitlines()
            raise SwhenError("\n  ".join(["Slurm refuses the sandbox's slurm.conf:", *lines]))

    def _has_multiple_slurmd(self) -> bool:
        """Without `--enable-multiple-slurmd`, Slurm drops the second node of a host."""
        (self.folder / "slurm.conf").write_text(_TWO_NODES_ON_ONE_HOST)
        return len((self._output("scontrol", "show", "aliases", "host") or "").split()) == 2

    def _start_munge(self) -> None:
        key, socket = self.folder / "database/munge.key", self.folder / "munge.sock"
        key.touch(0o600)
        key.write_bytes(secrets.token_bytes(128))
        files = [f"--{kind}-file={self.folder}/munge.{kind}" for kind in ("pid", "seed")]
        options = ["--foreground", "--force", f"--key-file={key}", f"--socket={socket}"]
        if not self._shares_host:
            # Each node of a job decodes the same credential. This lets one munged do that twice.
            options.append("--benchmark")
        self.start_server("munged", ["munged", *options, *files])
        self.wait_for("munged", socket.exists)

    def _start_database(self) -> None:
        home = self.folder / "database"
        options = [
            *("--no-defaults", f"--datadir={home}/data", f"--tmpdir={home}"),
            *(["--user=root"] if os.geteuid() == 0 else []),
            *("--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"),
        ]
        owner = f"--auth-root-socket-user={getpass.getuser()}"
        self.start_server("mariadb-setup", ["mariadb-install-db", *options, owner, "--force"])
        self.wait_for("mariadb-setup", lambda: not psutil.pid_exists(self.pids["mariadb-setup"]))
        # On MariaDB 11.8, slurmdbd 24.11 dies if it has had to create its database.
        (home / "data/slurm_acct_db").mkdir(parents=True)
        options += ["--skip-networking", f"--socket={home}/sock", f"--pid-file={home}/pid"]
        self.start_server("mariadbd", ["mariadbd", *options])
        self.wait_for("mariadbd", (home / "sock").exists)

    def _start_slurm_daemon(self, name: str, program: str, *options: str) -> None:
        variables = {
            "LD_PRELOAD": str(self._confinement),
            "MYSQL_UNIX_PORT": str(self.folder / "database/sock"),
        }
        self.start_server(name, [program, "-D", *options], variables)

    def _set_up_accounting(self) -> None:
        """slurmctld must have made the TRES for limits, but cannot start with an unknown QOS."""
        path = self.folder / "slurm.conf"
        whole = path.read_text()
        path.write_text(re.sub(r"(?i) (QOS|(Allow|Deny)(QOS|Accounts))=\S+", "", whole))
        self.start_controller()
        for line in self.site_file.sacctmgr:
            self._run_site_command("sacctmgr -i", line)
        os.kill(self.pids["slurmctld"], signal.SIGTERM)
        self.wait_for("slurmctld", lambda: not psutil.pid_exists(self.pids["slurmctld"]))
        path.write_text(whole)

    def _run_site_command(self, program: str, line: str) -> None:
        result = subprocess.run(
            [*program.split(), *shlex.split(line.replace("$USER", getpass.getuser()))],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
        )
        if result.returncode:
            cause = " ".join((result.stderr + result.stdout).split())
            raise SwhenError(f"the site file's `{program} {line}` failed: {cause}")

    def _write_power_programs(self) -> None:
        """A cloud node is powered up by starting its slurmd, and down by ending that.

        slurmctld kills a program's process group as it ends, so the action must have left by then.
        """
        folder, slurmd = shlex.quote(str(self.folder)), shlex.quote(find_program("slurmd") or "")
        actions = {
            "power-up": f"(sleep {self.site_file.boot_seconds}; exec {slurmd} -D -b -N $node)",
            "power-down": f"kill $(cat {folder}/spool/$node.pid)",
        }
        for name, action in actions.items():
            (self.folder / name).write_text(
                f"#!/bin/sh\nexport PATH={shlex.quote(os.pathsep.join(os.get_exec_path()))}\n"
                f"export SLURM_CONF={folder}/slurm.conf\n"
                f"export LD_PRELOAD={shlex.quote(str(self._confinement))}\n"
                'for node in $(scontrol show hostnames "$1"); do\n'
                f"  node=$node setsid sh -c {shlex.quote(action + ' &')}"
                f" >>{folder}/logs/slurmd-$node.log 2>&1\ndone\n"
            )
            (self.folder / name).chmod(0o755)

    def _has_registered(self, node: str) -> bool:
        said = self._output("scontrol", "show", "node", node) or ""
        if "INVALID_REG" in said:
            reason = said.partition("Reason=")[2].partition("\n")[0]
            raise SwhenError(f"Slurm finds the sandbox's node {node} invalid: {reason}")
        return bool(said) and not re.search("SlurmdStartTime=None|UNKNOWN|NOT_RESPONDING", said)

    def _output(self, *command: str) -> str | None:
        result = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        return None if result.returncode else result.stdout


def _prefix() -> Path:
    return Path(find_program("slurmctld") or "").resolve().parent.parent
