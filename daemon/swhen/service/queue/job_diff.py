"""From two sightings of a job to the events that happened between them."""

from swhen.jobs.events import Change, Event, events_of
from swhen.jobs.job import Job, State


def merge(old: Job, new: Job) -> Job:
    """The new sighting, keeping what only the old one could show."""
    new = new._replace(
        priority=old.priority or new.priority,
        submission=new.submission or old.submission,
        companion_of=new.companion_of or old.companion_of,
    )
    if new.start is None and old.start is not None:  # Its node list emptied as it wound down.
        state = new.state if new.state.is_over else old.state
        new = new._replace(state=state, start=old.start, allocation=old.allocation)
    if new.start is None:
        return new
    asked = old.request._replace(partition=new.request.partition, time_limit=new.request.time_limit)
    if old.start is None and _gpu_options(old) != _gpu_options(new):  # Edited, then started.
        asked = asked._replace(gpus=new.request.gpus, gpu_type=new.request.gpu_type)
    return new._replace(request=asked, eligible=new.eligible or old.eligible)


def _gpu_options(job: Job) -> tuple[object, ...] | None:
    asked = job.submission
    return asked and (asked.gpus, asked.gpus_per_node, asked.gpus_per_task, asked.gpu_type)


def presume_over(job: Job, last_seen: int) -> Job:
    """A job that left the queue unseen. Accounting may yet tell how and when."""
    return job._replace(state=State.UNKNOWN, end=max(last_seen, job.start or job.submit))


def events_between(old: Job | None, new: Job) -> list[Event]:
    """An edit of a waiting or running job repeats its latest event, with the new details."""
    events = events_of(new)
    if old is None:
        return events
    if old.state.is_over:
        return []
    seen = events_of(old)
    if old.start is not None:
        news = [event for event in events if event.change is Change.ENDED]
    else:
        news = events[1:] if events[0][:2] == seen[0][:2] else events
    is_edited = (old.request, old.allocation) != (new.request, new.allocation)
    return news or (events[-1:] if is_edited else [])
