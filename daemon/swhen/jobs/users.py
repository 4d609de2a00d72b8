"""Users' names and groups. They are remembered, since a look-up may cross a network."""

import grp
import os
import pwd
import time
from functools import lru_cache

_GROUPS_KEPT_FOR = 600
_names: dict[int, str] = {}


def user_name(uid: int) -> str:
    """As Slurm's commands print it: the number if there is no name."""
    if uid not in _names:
        try:
            _names[uid] = pwd.getpwuid(uid).pw_name
        except (KeyError, OverflowError):
            return str(uid)
    return _names[uid]


def is_in_any(user: str, groups: tuple[str, ...]) -> bool:
    return _is_in_any(user, groups, int(time.monotonic() // _GROUPS_KEPT_FOR))


@lru_cache(maxsize=16384)
def _is_in_any(user: str, groups: tuple[str, ...], period: int) -> bool:
    try:
        own = os.getgrouplist(user, pwd.getpwnam(user).pw_gid)
    except (KeyError, ValueError):
        return False
    return any(_gid(group) in own for group in groups)


def _gid(group: str) -> int | None:
    try:
        return grp.getgrnam(group).gr_gid
    except KeyError:
        return None
