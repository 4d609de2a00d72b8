"""Telling who calls over TCP, by whichever the cluster has: MUNGE, or Slurm's own auth/slurm."""

import os
from collections.abc import Callable, Mapping
from functools import partial

from swhen.api import munge, sack
from swhen.jobs.errors import SwhenError


class CredentialError(SwhenError):
    """No credential could be made, or none was valid."""


def own_credentials() -> tuple[tuple[str, str], ...]:
    """A call's metadata, with one of each kind that this node gives.

    That munged answers does not mean that the cluster uses it: Debian starts one with any Slurm.
    """
    makers = {
        munge.METADATA_KEY: partial(munge.encode, os.environ.get("SWHEN_MUNGE_SOCKET")),
        sack.METADATA_KEY: partial(sack.create, os.environ.get("SLURM_SACK_SOCKET")),
    }
    made, causes = [], []
    for key, make in makers.items():
        try:
            made.append((key, make()))
        except (munge.MungeError, sack.SackError) as error:
            causes.append(str(error))
    if not made:
        raise CredentialError("; ".join(causes))
    return tuple(made)


class CredentialChecker:
    def __init__(self, munge_socket: str, sack_socket: str) -> None:
        self._checks: dict[str, Callable[[str], int]] = {
            munge.METADATA_KEY: partial(munge.decode, socket=munge_socket),
            sack.METADATA_KEY: sack.Verifier(sack_socket).uid_of,
        }

    def uid_of(self, metadata: Mapping[str, str | bytes]) -> int:
        """Every credential is used up, so that an overheard call leaves none that is good."""
        uids, causes = [], []
        for key, check in self._checks.items():
            if isinstance(credential := metadata.get(key), str):
                try:
                    uids.append(check(credential))
                except (munge.MungeError, sack.SackError) as error:
                    causes.append(str(error))
        if not uids:
            missing = f"a call must carry a credential as {' or '.join(self._checks)}"
            raise CredentialError("; ".join(causes) or missing)
        return uids[0]
