"""Users' names, as Slurm's commands print them."""

import pwd

_names: dict[int, str] = {}


def user_name(uid: int) -> str:
    """Remembered once found, since the look-up may cross a network. The number if there is none."""
    if uid not in _names:
        try:
            _names[uid] = pwd.getpwuid(uid).pw_name
        except (KeyError, OverflowError):
            return str(uid)
    return _names[uid]
