"""Telling apart the tasks of an array in a table that gives them all one id, as NREL's does."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from swhen.history.readers.spool import spooled
from swhen.jobs.job import Job, State


def number_tasks(jobs: Iterable[Job], notes: list[str]) -> Iterator[Job]:
    """Rows under one id and submission are an array if they ended differently, and are numbered in
    the log's order. Otherwise they are one job, reported more than once."""
    keys, outcomes = array("q"), array("q")

    def noting() -> Iterator[Job]:
        for job in jobs:
            if job.array_task is None and job.state.is_over and job.state is not State.RESIZING:
                keys.append(hash((job.submit, job.job_id)))
                outcomes.append(hash((job.start or 0, job.end or 0)))
            yield job

    noted = spooled(noting())
    shared = _keys_with_several_outcomes(keys, outcomes)
    tasks: Counter[int] = Counter()
    for job in noted:
        if job.array_task is None and (key := hash((job.submit, job.job_id))) in shared:
            job = job._replace(array_id=job.job_id, array_task=tasks[key])
            tasks[key] += 1
        yield job
    if tasks:
        notes.append(f"{tasks.total():,} rows share their ids, and are taken for tasks of arrays")


def _keys_with_several_outcomes(keys: "array[int]", outcomes: "array[int]") -> set[int]:
    order = np.argsort(keys)
    key, outcome = np.asarray(keys)[order], np.asarray(outcomes)[order]
    return set(key[1:][(key[1:] == key[:-1]) & (outcome[1:] != outcome[:-1])].tolist())
