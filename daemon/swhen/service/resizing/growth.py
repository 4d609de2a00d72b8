"""Which jobs Slurm can grow without harm.

Its merge has two faults. It fails if either job has a list of GRES, which an exclusive job gets,
though empty, wherever GresTypes is set. And since 22.05 the merged job keeps the cores of only as
many nodes as the larger part had: the others look free to the scheduler, and no task can be bound
there.
"""

from swhen.jobs.submission import Submission
from swhen.slurm.resizing import SlurmResizeConfig, TaskLayout


def why_it_cannot_grow(job: TaskLayout, rules: SlurmResizeConfig, merges_cores: bool) -> str:
    """Empty if it can. `merges_cores` is the site's word that its Slurm lacks the second fault."""
    if job.has_gres:
        return "Slurm cannot grow a job that has GPUs or other generic resources"
    if not rules.permits_expansion:
        return "this site's Slurm does not permit jobs to grow"
    if rules.binds_cores and not merges_cores:
        return "Slurm loses some of a grown job's cores, and this site binds tasks to cores"
    if job.has_reservation:
        return "a job in a reservation is not grown"
    if job.is_exclusive and rules.exclusive_means_gres:
        return (
            "Slurm cannot grow an exclusive job where GresTypes is set:"
            " ask for --mem=0 and all of a node's CPUs instead"
        )
    has_whole_nodes = (
        job.is_exclusive or rules.gives_whole_nodes or (job.has_all_memory and rules.counts_memory)
    )
    if has_whole_nodes or merges_cores:
        return ""
    harm = "Slurm would start other jobs on a grown job's cores"
    if not rules.exclusive_means_gres:
        return f"{harm}, unless it asks for --exclusive"
    return f"{harm}, unless it asks for --mem=0" if rules.counts_memory else harm


def shape_of(submission: Submission) -> TaskLayout:
    return TaskLayout(
        has_gres=bool(submission.gpus or submission.gpus_per_node or submission.gpus_per_task),
        has_reservation=bool(submission.reservation),
        is_exclusive=submission.is_exclusive,
        has_all_memory=submission.memory_per_node_mb == 0,
    )
