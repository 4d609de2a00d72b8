"""What the checks share: the settings, and what the daemon and slurmctld say of themselves."""

import os
import pwd
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from swhen.client import Client, DaemonStatus
from swhen.jobs.errors import SwhenError
from swhen.jobs.users import user_name
from swhen.service.config import Config, load_config
from swhen.slurm import installation, scontrol

TIMEOUT = 20
_USUAL_USER = "swhen"


class CheckContext:
    """What the checks share. Whatever cannot be had is None, with the reason beside it."""

    def __init__(self, config_path: Path | None, address: str | None) -> None:
        self.config, self.config_fault = Config(), ""
        try:
            self.config = load_config(config_path)
        except SwhenError as error:
            self.config_fault = str(error)

        self.address = address or os.environ.get("SWHEN_ADDRESS") or str(self.config.api.socket)
        self.status: DaemonStatus | None = None
        self.status_fault = ""
        try:
            with Client(self.address) as client:
                self.status = client.status()
        except SwhenError as error:
            self.status_fault = str(error)

        self.slurm: dict[str, str] | None = None
        self.slurm_fault = ""
        try:
            self.slurm = scontrol.read_config(TIMEOUT) if self.has_cluster else None
        except SwhenError as error:
            self.slurm_fault = str(error)

        self.slurm_prefix = installation.installed_prefix()

    @property
    def user(self) -> str:
        """The daemon's. While it is down and has not the usual one, whoever owns its store."""
        if self.status:
            return self.status.user
        if account(_USUAL_USER) is None:
            with suppress(OSError):
                return user_name(self.config.db.stat().st_uid)
        return _USUAL_USER

    @property
    def has_cluster(self) -> bool:
        return self.config.slurm.source != "none"

    @property
    def is_beside_daemon(self) -> bool:
        return self.address.startswith(("/", ".", "unix:"))

    def problem(self, *parts: str) -> str:
        """What the daemon reports of these parts of itself."""
        problems = self.status.problems if self.status else ()
        return "; ".join(reason for part, reason in problems if part in parts)

    def slurm_conf(self) -> Path | None:
        running = Path((self.slurm or {}).get("SLURM_CONF", ""))
        named = running.is_file() and "SLURM_CONF" not in os.environ
        return running if named else installation.conf_path(self.slurm_prefix)


def account(user: str) -> pwd.struct_passwd | None:
    try:
        return pwd.getpwnam(user)
    except KeyError:
        return None


def can_act_as(user: str) -> bool:
    found = account(user)
    return found is not None and os.geteuid() in (0, found.pw_uid)


@contextmanager
def acting_as(user: str) -> Iterator[None]:
    """Root may do anything, so its own attempts would show nothing of another's rights."""
    found = pwd.getpwnam(user)
    if os.geteuid() == found.pw_uid:
        yield
        return
    uids, gids, groups = os.getresuid(), os.getresgid(), os.getgroups()
    os.initgroups(user, found.pw_gid)
    os.setresgid(found.pw_gid, found.pw_gid, -1)
    os.setresuid(found.pw_uid, found.pw_uid, 0)
    try:
        yield
    finally:
        os.setresuid(*uids)
        os.setresgid(*gids)
        os.setgroups(groups)
