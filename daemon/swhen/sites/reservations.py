"""Reservations, from and to a site file's `scontrol create reservation` commands."""

import getpass
import shlex
from collections.abc import Sequence
from datetime import datetime

from swhen.jobs.counts import named_counts
from swhen.jobs.hosts import expand_hosts, fold_hosts
from swhen.jobs.sbatch_moments import parse_moment
from swhen.jobs.site import Node, Reservation
from swhen.jobs.submission_bounds import MAX_HOSTS, count_hosts
from swhen.jobs.units import DAY, parse_count, parse_duration
from swhen.projection.reservations import PERIODS

_ENDLESS = 365 * DAY
"""What Slurm makes of an infinite duration."""
_LISTS = {"Users": "users", "Accounts": "accounts", "Groups": "groups", "QOS": "qos"}
_ONLY_SHOWN = {"SPEC_NODES", "ALL_NODES"}
_UNFOLLOWED_OPTIONS, _UNFOLLOWED_FLAGS = {"corecnt", "tres", "features"}, {"TIME_FLOAT"}


def reservation_of(command: str, nodes: Sequence[Node], now: int) -> Reservation | None:
    """None for a command that makes none of whole nodes at a fixed time. Raises ValueError."""
    verb, *words = shlex.split(command.replace("$USER", getpass.getuser()))
    options = {name.lower(): value for name, _, value in (word.partition("=") for word in words)}
    flags = _listed(options.get("flags", "").upper())
    if verb.lower() != "create" or not any(name.startswith("res") for name in options):
        return None
    if options.keys() & _UNFOLLOWED_OPTIONS or _UNFOLLOWED_FLAGS.intersection(flags):
        return None
    if "starttime" not in options or not options.keys() & {"endtime", "duration"}:
        raise ValueError("a reservation needs a StartTime, and an EndTime or a Duration")
    start = parse_moment(options["starttime"], now)
    if "endtime" in options:
        end = parse_moment(options["endtime"], now)
    else:
        length = parse_duration(options["duration"])
        end = start + (_ENDLESS if length is None else min(length, 100 * _ENDLESS))
    if end <= start:
        raise ValueError("a reservation must end after it starts")
    if any(end - start > PERIODS[flag] for flag in flags if flag in PERIODS):
        raise ValueError("a reservation must end before it repeats")
    names = _nodes_of(options, nodes)
    return Reservation(
        options.get("reservationname") or options.get("reservation") or command,
        *(start, end, len(names), "MAINT" in flags, fold_hosts(names), flags),
        users=_listed(options.get("users") or options.get("user", "")),
        accounts=_listed(options.get("accounts") or options.get("account", "")),
        groups=_listed(options.get("groups", "")),
        qos=_listed(options.get("qos", "")),
        licenses=named_counts(options.get("licenses", "")),
    )


def command_for(reservation: Reservation) -> str:
    options = {
        "ReservationName": reservation.name,
        "StartTime": datetime.fromtimestamp(reservation.start).isoformat(),
        "EndTime": datetime.fromtimestamp(reservation.end).isoformat(),
        "Nodes": "ALL" if "ALL_NODES" in reservation.flags else reservation.node_list,
        "Flags": ",".join(flag for flag in reservation.flags if flag not in _ONLY_SHOWN),
        "Licenses": ",".join(f"{name}:{count}" for name, count in reservation.licenses),
        **{option: ",".join(getattr(reservation, name)) for option, name in _LISTS.items()},
    }
    words = (f"{name}={shlex.quote(value)}" for name, value in options.items() if value)
    return " ".join(["create reservation", *words])


def _nodes_of(options: dict[str, str], nodes: Sequence[Node]) -> list[str]:
    """Where only their number is given, the first in service are taken."""
    listed, partition = (
        options.get("nodes", ""),
        options.get("partitionname") or options.get("partition"),
    )
    able = [node for node in nodes if not partition or partition in node.partitions]
    if listed.upper() == "ALL":
        return [node.name for node in able]
    if count_hosts(listed) > MAX_HOSTS:
        raise ValueError(f"a reservation must have at most {MAX_HOSTS:,} nodes")
    if unknown := set(expand_hosts(listed)) - {node.name for node in nodes}:
        raise ValueError(f"there is no node {min(unknown)!r}")
    names = list(expand_hosts(listed)) or [node.name for node in able if node.is_in_service]
    count = parse_count(options.get("nodecnt", "0")) or len(expand_hosts(listed))
    if count > len(names):
        raise ValueError(f"there are {len(names):,} nodes for it, not {count:,}")
    return names[:count]


def _listed(text: str) -> tuple[str, ...]:
    return tuple(filter(None, text.split(",")))
