"""The settings of slurm.conf that decide when jobs start. The defaults are Slurm's."""

from typing import NamedTuple

from swhen.jobs.units import DAY


class SlurmConf(NamedTuple):
    version: tuple[int, ...] = (26, 5)
    allocates_cores: bool = True
    """Whether a job gets whole cores, and not single threads."""
    one_task_per_core: bool = False
    counts_memory: bool = True
    """Whether memory is a consumable resource."""
    is_linear: bool = False
    """Whether SelectType is select/linear, which knows of no cores and only of GRES for a node."""
    backfills: bool = True
    default_queue_depth: int = 100
    sched_interval: int = 60
    bf_interval: int = 30
    bf_window: int = DAY
    bf_resolution: int = 60
    bf_max_job_test: int = 500
    bf_max_job_array_resv: int = 20
    bf_max_job_user: int = 0
    """Zero is no limit, as for the next three."""
    bf_max_job_assoc: int = 0
    bf_max_job_part: int = 0
    bf_max_job_user_part: int = 0
    bf_min_prio_reserve: int = 0
    preempt_type: str = ""
    """`qos`, `partition_prio`, or empty."""
    preempt_exempt_time: int = 0
    max_array_size: int = 1001
    unmodelled: tuple[str, ...] = ()
    """Those that bear on starts and that the scheduler model leaves out, as slurm.conf has them."""
    shares_span_gpus: bool = False
    """Whether a job's shards on one node may come from several GPUs."""
    enforces_limits: bool = False
    checks_prefer: bool = True
    """Whether a job is refused if no node has a feature that it prefers."""
