"""Generic resources, as slurmctld prints them for nodes and for jobs."""

import re
from collections import Counter
from typing import NamedTuple

from swhen.jobs.units import parse_count

_COUNT = re.compile(r"\d+[KMGTP]?", re.ASCII | re.IGNORECASE)


class GresItem(NamedTuple):
    name: str
    type: str
    amount: int
    is_consumed: bool = True

    @property
    def label(self) -> str:
        return f"{self.name}:{self.type}" if self.type else self.name


def parse_gres(text: str) -> list[GresItem]:
    """The items of a list such as `gpu:a100:4(S:0-1),lscratch:800G` or `gres/gpu:a100=2`."""
    items = []
    for item in re.sub(r"\([^()]*\)", "", text).split(","):
        if item not in ("", "N/A"):
            name, *rest = re.split("[:=]", re.sub("^gres[:/]", "", item))
            count = parse_count(rest.pop()) if rest and _COUNT.fullmatch(rest[-1]) else 1
            kind = ":".join(part for part in rest if part != "no_consume")
            items.append(GresItem(name, kind, count, "no_consume" not in rest))
    return items


def node_gres(text: str, cpus: int) -> dict[str, int]:
    """Counts by name, and by name and type.

    What jobs do not use up is counted once for each CPU, so that it cannot run out.
    """
    counts: Counter[str] = Counter()
    for item in parse_gres(text):
        for label in dict.fromkeys((item.name, item.label)):
            counts[label] += item.amount * (1 if item.is_consumed else cpus)
    return dict(+counts)
