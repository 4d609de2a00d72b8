"""The cloud nodes that Slurm leaves out of its lists, before 23.02, while they are powered down.

Partitions still name them, and sinfo tells of one at a time.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from swhen.jobs.site import Node
from swhen.slurm.command import new_terminator, run, split_table
from swhen.slurm.nodes import node_of

SHOWS_ALL_NODES = (23, 2)
_MAX_QUESTIONS = 16
"""For each description of the site. A node not yet asked about is taken to be like another."""
_COLUMNS = {
    "NodeList": "NodeName",
    "CPUs": "CPUTot",
    "Sockets": "Sockets",
    "Cores": "CoresPerSocket",
    "Memory": "RealMemory",
    "Gres": "Gres",
    "Features": "AvailableFeatures",
    "Disk": "TmpDisk",
    "Weight": "Weight",
    "StateComplete": "State",
}
"""scontrol's name for each of sinfo's."""


class HiddenNodes:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._members: Mapping[str, tuple[str, ...]] = {}
        self._known: dict[str, Node | None] = {}
        """None for one that sinfo does not tell of either, as in the state FUTURE."""
        self._may_ask = False

    def expect(self, members: Mapping[str, tuple[str, ...]]) -> None:
        """Take the partitions of each node that should be there."""
        self._members, self._may_ask = members, True

    def added_to(self, shown: tuple[Node, ...]) -> tuple[Node, ...]:
        """All nodes, in the order in which slurmctld sorts them."""
        self._known.update((node.name, node) for node in shown)
        hidden = sorted(self._members.keys() - {node.name for node in shown}, key=_natural)
        if self._may_ask:
            self._ask_about([name for name in hidden if name not in self._known])
            self._may_ask = False
        if not hidden:
            return shown
        like = {self._kind(name): self._known[name] for name in hidden if name in self._known}
        added = [
            replace(node, name=name, partitions=self._members[name], is_powered_down=True)
            for name in hidden
            if (node := self._known.get(name, like.get(self._kind(name))))
        ]
        return tuple(sorted([*shown, *added], key=lambda node: _natural(node.name)))

    def _ask_about(self, names: Sequence[str]) -> None:
        one_of_each_kind = {self._kind(name): name for name in reversed(names)}.values()
        for name in list(dict.fromkeys([*one_of_each_kind, *names]))[:_MAX_QUESTIONS]:
            self._known[name] = _read_node(name, self._timeout)

    def _kind(self, name: str) -> tuple[str, tuple[str, ...]]:
        return name.rstrip("0123456789"), self._members[name]


def _read_node(name: str, timeout: float) -> Node | None:
    end = new_terminator()
    columns = ",".join(f"{column}:{end}" for column in _COLUMNS)
    sinfo = ["sinfo", "--all", "--local", "--Node", "--noheader", f"--nodes={name}"]
    for row in split_table(run([*sinfo, f"--Format={columns}"], timeout), end, list(_COLUMNS)):
        fields = {theirs: row[column.lower()] for column, theirs in _COLUMNS.items()}
        if fields["NodeName"] == name:
            return node_of(fields | {"State": fields["State"].upper()})
    return None


def _natural(name: str) -> list[str | int]:
    return [int(part) if part.isdigit() else part for part in re.split(r"([0-9]+)", name)]
