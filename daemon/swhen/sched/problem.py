"""A cluster and its queue as tables of whole numbers: the input and output of the scheduler model.

`native/model.h` has a struct for each row type here, with the same fields in the same order. Times
are seconds from the poll. A pair `first_x`, `end_x` is a slice of the table of that name.
"""

from collections.abc import Sequence
from typing import NamedTuple

NEVER = 2**60
CPU, MEMORY = 0, 1
"""The first two of a node's resources. Its GRES follow."""
ALLOWED, REQUIRED = 1, 2
"""A mask has a byte for each node: one of these, or zero for a node that the job may not use."""

Amounts = tuple[int, ...]
"""One number for each resource."""


class NodeRow(NamedTuple):
    weight: int
    threads: int
    """In each core. A job is given whole cores."""
    capacity: Amounts


class Shape(NamedTuple):
    """How a job may be laid out, and what it then takes of each node.

    On a node it takes `per_node`, `per_task` for each task and `per_gpu` for each of its `gpus`
    there. Of CPUs it takes the largest of the three, and of all else their sum. Nothing but
    CPUs may go both by tasks and by `gpus`.
    """

    min_nodes: int
    wanted_nodes: int
    """It takes so many if it can, as `-N 2-8` does."""
    max_nodes: int
    tasks: int
    min_tasks: int
    """On each node, like `max_tasks`."""
    max_tasks: int
    gpus: int
    """Those that it asks for as a total, with `--gpus`. Each node then gives at least one."""
    threads: int
    """The most that it uses of each core."""
    memory_per_cpu: int
    takes_all_memory: int
    takes_whole_nodes: int
    is_contiguous: int
    prefers_least_loaded: int
    per_node: Amounts
    per_task: Amounts
    per_gpu: Amounts


class Charge(NamedTuple):
    """What a job counts against one cap: a limit, a licence or an array's throttle."""

    counter: int
    amount: int
    cap: int
    decay: int = 0
    """By how much the amount falls with each second that the job runs, as run minutes do."""


class Dependency(NamedTuple):
    job: int
    on_start: int
    """Whether the start of that job's last task is enough. Otherwise all must end."""
    delay: int


class JobRow(NamedTuple):
    """A job, or the pending tasks of an array. Tasks are numbered through all jobs."""

    first_task: int
    end_task: int
    first_dependency: int
    end_dependency: int
    needs_any: int
    """Whether one of its dependencies is enough."""
    most_plans: int
    """For how many of its tasks backfill keeps nodes."""


class Entry(NamedTuple):
    """One way in which a job can run, such as in one of its partitions."""

    job: int
    partition: int
    """The mask of its partition's nodes, or of its reservation's."""
    shape: int
    mask: int
    limit: int
    least_limit: int
    """What `--time-min` lets backfill cut the limit to."""
    not_before: int
    not_after: int
    reservation: int
    """The `owner` of the holds that do not keep it out; zero for none."""
    preemption_class: int
    components: int
    """For the first of a heterogeneous job, how many entries it has in a row. Those that follow
    have 0, and any other job has 1."""
    first_charge: int
    end_charge: int
    end_test_charge: int
    """The charges from `end_charge` up to here cap how many jobs one backfill pass tests."""


class PreemptionRule(NamedTuple):
    """For a preempting class and a preempted one."""

    exempt_time: int
    """How long a job must have run to be preempted; NEVER if it cannot be."""
    grace_time: int


class Part(NamedTuple):
    node: int
    amounts: Amounts


class Run(NamedTuple):
    """One task's allocation."""

    entry: int
    task: int
    start: int
    end: int
    grace: int
    """How long the jobs that it preempted kept it waiting after `start`."""
    first_part: int
    end_part: int


class Hold(NamedTuple):
    """Nodes that are closed to any job whose limit would reach `begins`."""

    owner: int
    """The entry that backfill keeps them for, or a negative number for a reservation or outage."""
    since: int
    """When it was planned."""
    begins: int
    until: int
    first_node: int
    end_node: int


class Settings(NamedTuple):
    queued: int
    """So many entries are the queue, in the scheduler's order. The rest are of running jobs."""
    queue_depth: int
    """How many jobs the main scheduler tests when a job has ended."""
    interval: int
    """Between backfill passes, each of which follows a main pass over the whole queue."""
    backfill_depth: int
    most_plans: int
    """In one backfill pass. The jobs after that are tested only for a start at once."""
    window: int
    resolution: int
    epoch: int
    """The poll's time, since plans are rounded to the clock."""
    coarseness: int
    """Backfill passes are at least this many thousandths of the time since the poll apart, and main
    passes an eighth of that, up to `longest_step`."""
    longest_step: int
    most_passes: int
    most_starts: int


class Problem(NamedTuple):
    settings: Settings
    nodes: Sequence[NodeRow]
    masks: Sequence[bytes]
    shapes: Sequence[Shape]
    charges: Sequence[Charge]
    dependencies: Sequence[Dependency]
    jobs: Sequence[JobRow]
    entries: Sequence[Entry]
    preemption: Sequence[Sequence[PreemptionRule]]
    runs: Sequence[Run]
    """Of the running jobs. Their ends are drawn for each roll-out."""
    parts: Sequence[Part]
    holds: Sequence[Hold]
    """Reservations and outages."""
    held_nodes: Sequence[int]


class Probe(NamedTuple):
    """A job that looks for its earliest start."""

    shape: Shape
    mask: bytes
    rank: int
    """It yields to the entries before this one."""
    limit: int
    not_before: int
    not_after: int
    reservation: int = 0
    preemption_class: int = 0
    """Class 0 preempts nothing."""
    charges: Sequence[Charge] = ()
