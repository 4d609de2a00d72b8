"""Undoing what dispatch has done to the jobs that are still pending. It needs no daemon."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from swhen.jobs.associations import AccountingLimits
from swhen.jobs.errors import SwhenError
from swhen.service.dispatching.partition_lists import PartitionLists
from swhen.service.dispatching.site_factors import SiteFactors
from swhen.service.queue.polled import LastPoll
from swhen.slurm.command import SlurmError
from swhen.slurm.command_reader import CommandReader
from swhen.slurm.control import Control
from swhen.slurm.limits import read_limits

_ROUND = 200
"""The most changes between two readings of the queue."""
_MOST_NAMED = 10


def undo(db: Path, timeout: float) -> str:
    """Returns a sentence, or raises SwhenError if something is left. It may be cut off anywhere.

    Each round reads the jobs again, and so checks the one before. Under `rl_enable`, Slurm's
    commands wait for their turn by themselves.
    """
    source, control, limits = CommandReader(timeout), Control(timeout), AccountingLimits()
    lists, factors = PartitionLists(db, control), SiteFactors(db, control)
    with suppress(SlurmError):  # They only help to tell which jobs are stuck.
        limits = read_limits(timeout)
    while True:
        moment, site = time.time(), source.site()
        poll = LastPoll(moment, source.jobs(site), site, limits)
        lists.aim(poll, lambda _: True)
        factors.aim(poll.jobs, {})
        if not (lists.step(_ROUND) or factors.step(_ROUND)):
            break
    done = (
        f"gave {lists.widened:,} jobs their partitions back,"
        f" and reset {factors.reset:,} site factors"
    )
    if refused := describe_refusals(factors.refusals() | lists.refusals()):
        raise SwhenError(f"{done}, but {refused}")
    if lists.closed_out:
        raise SwhenError(
            f"{done}, but these jobs list partitions that are drained or inactive, so run this"
            f" again when those take jobs: {_named(lists.closed_out)}"
        )
    return done


def describe_refusals(refusals: Mapping[int, str]) -> str:
    if not refusals:
        return ""
    reason = refusals[min(refusals)]
    return f"Slurm would not let these jobs be changed back: {_named(refusals)} ({reason})"


def _named(job_ids: Iterable[int]) -> str:
    ids = sorted(job_ids)
    more = f" and {len(ids) - _MOST_NAMED:,} more" if len(ids) > _MOST_NAMED else ""
    return ", ".join(map(str, ids[:_MOST_NAMED])) + more
