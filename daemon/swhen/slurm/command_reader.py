"""Reading the queue through squeue, which every site has."""

from swhen.slurm import squeue
from swhen.slurm.queue_record import QueueRecord
from swhen.slurm.reader import ClusterReader


class CommandReader(ClusterReader):
    name = "commands"

    def _records(self) -> list[QueueRecord]:
        return squeue.read_records(self._timeout)
