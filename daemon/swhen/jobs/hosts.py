"""Slurm's host lists, such as `n[1-4,7]`."""

from collections.abc import Iterable
from functools import lru_cache


@lru_cache(16384)
def expand_hosts(host_list: str) -> tuple[str, ...]:
    """Raises ValueError for a list that is malformed, or longer than any cluster."""
    if "[" not in host_list:
        return tuple(filter(None, host_list.split(",")))
    from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

    try:
        return tuple(NodeSet(host_list, resolver=RESOLVER_NOGROUP))
    except NodeSetException as error:
        raise ValueError(f"{host_list!r} is not a list of nodes") from error


def fold_hosts(names: Iterable[str]) -> str:
    from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet

    return str(NodeSet.fromlist(names, resolver=RESOLVER_NOGROUP))
