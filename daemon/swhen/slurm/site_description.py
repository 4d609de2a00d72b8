"""Putting a site together from what scontrol says."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from swhen.jobs.site import Site
from swhen.slurm import scontrol
from swhen.slurm.command import SlurmError, run
from swhen.slurm.hidden_nodes import SHOWS_ALL_NODES, HiddenNodes
from swhen.slurm.nodes import group_nodes, read_nodes
from swhen.slurm.partitions import parse_members, parse_partitions
from swhen.slurm.scheduling import parse_slurm_conf

_HIDDEN_RESERVATIONS = "reservations that PrivateData hides"


class SiteReader:
    """Reads the nodes, which change often, apart from the rest. May raise SlurmError."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self.site = Site()
        """The same object for as long as nothing changes."""
        self.cpus_in_use: Mapping[str, int] = {}
        self._hidden = HiddenNodes(timeout)

    def describe(self) -> None:
        """Read all but the nodes."""
        config = scontrol.read_config(self._timeout)
        shown = run(["scontrol", "--all", "--oneliner", "show", "partition"], self._timeout)
        hidden = (_HIDDEN_RESERVATIONS,) * scontrol.hides_reservations(config, self._timeout)
        with _expected():
            conf = parse_slurm_conf(config)
            partitions = sorted(parse_partitions(shown, config), key=lambda each: each.name)
            site = replace(
                self.site,
                name=config["ClusterName"],
                partitions=tuple(partitions),
                reservations=tuple(scontrol.read_reservations(self._timeout)),
                has_private_jobs="jobs" in config["PrivateData"].split(","),
                licenses=scontrol.read_licenses(self._timeout),
                config=conf._replace(unmodelled=conf.unmodelled + hidden),
            )
            hides_nodes = site.config.version < SHOWS_ALL_NODES
            self._hidden.expect(parse_members(shown) if hides_nodes else {})
        if site != self.site:
            self.site = site

    def read_nodes(self) -> None:
        with _expected():
            nodes, self.cpus_in_use = read_nodes(self._timeout)
            nodes = self._hidden.added_to(nodes)
        if nodes != self.site.named_nodes:
            self.site = replace(self.site, named_nodes=nodes, nodes=group_nodes(nodes))


def read_site(timeout: float) -> Site:
    reader = SiteReader(timeout)
    reader.describe()
    reader.read_nodes()
    return reader.site


@contextmanager
def _expected() -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError) as error:
        raise SlurmError(f"scontrol's output is not as expected: {error}") from error
