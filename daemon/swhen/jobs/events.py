"""Jobs as a stream of events, in the one order that logs and the live cluster share.

Within a second, jobs queue first, then start, then end. So what is read at a job's QUEUED event
holds no start or end of that same second, which a forecast made then could not have known.
"""

import heapq
from collections.abc import Iterable, Iterator
from enum import IntEnum
from itertools import takewhile
from typing import NamedTuple

from swhen.jobs.job import Job


class Change(IntEnum):
    SHELVED = 0
    """Submitted, but not competing for nodes: held, or waiting on a dependency or a begin time."""
    QUEUED = 1
    STARTED = 2
    ENDED = 3
    """Finished running, or left the queue without a start."""


class Event(NamedTuple):
    time: int
    change: Change
    position: int
    """The job's place in the sequence that the events were made from."""
    job: Job
    """The whole record, future and all: take from it only what this change reveals."""


def events_of(job: Job, position: int = 0) -> list[Event]:
    """What has happened to one job, in order. The first event is SHELVED or QUEUED."""
    queued, end = job.queued_at, job.end
    if queued is None:
        events = [Event(job.submit, Change.SHELVED, position, job)]
    else:
        events = [Event(queued, Change.QUEUED, position, job)]
    if job.start is not None:
        events.append(Event(job.start, Change.STARTED, position, job))
    if end is None and job.state.is_over:
        end = events[-1].time  # Its end went unrecorded, and it must not stay for ever.
    if end is not None:
        events.append(Event(end, Change.ENDED, position, job))
    return events


def timeline(jobs: Iterable[Job], with_companions: bool = False) -> Iterator[Event]:
    """The events of jobs given in order of submission, holding only the open jobs in memory.

    A job's companions only start and end, and their events bear its position.
    """
    upcoming: list[Event] = []
    for position, job in enumerate(jobs):
        while upcoming and upcoming[0].time < job.submit:
            yield heapq.heappop(upcoming)
        for event in events_of(job, position):
            heapq.heappush(upcoming, event)
        for companion in job.companions if with_companions else ():
            for event in events_of(companion, position)[1:]:
                heapq.heappush(upcoming, event)
    while upcoming:
        yield heapq.heappop(upcoming)


def timeline_until(jobs: Iterable[Job], moment: float) -> Iterator[Event]:
    """Their events up to the point at which that second's submissions have just been made."""
    return takewhile(lambda event: event[:2] <= (moment, Change.QUEUED), timeline(jobs))
