"""For mpi4py programs that change their size under `swhen run`. See docs/malleable.md."""

from swhen.client.malleable.handover import Handover
from swhen.client.malleable.job import Malleable

__all__ = ["Handover", "Malleable"]
