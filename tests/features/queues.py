"""Small histories for the feature extractors: staged job by job, or drawn at random."""

from itertools import count
from random import Random

from swhen.features.state import QueueState
from swhen.jobs.events import timeline_until
from swhen.jobs.job import Allocation, Job, Request, State
from swhen.jobs.site import NodeGroup, Site
from swhen.jobs.units import DAY, HOUR

NOW = 19_000 * DAY
LOG = Site()
SHARED = Site(
    nodes=(
        NodeGroup(4, ("main", "long"), cpus=10, memory_mb=1000),
        NodeGroup(1, ("long",), cpus=10, memory_mb=8000),
        NodeGroup(1, ("gpu",), cpus=10, gpus={"a100": 4}),
        NodeGroup(1, ("gpu",), cpus=10, gpus={"v100": 4}),
    )
)
_ids = count(1)


def ask(**fields):
    return Request(**{"user": "ann", "partition": "main", "time_limit": HOUR, "cpus": 1} | fields)


def job(queued, start=None, end=None, priority=None, **fields):
    """A job whose times are given in seconds before NOW."""
    queued, start, end = (None if ago is None else NOW - ago for ago in (queued, start, end))
    state = State.PENDING if end is None else State.COMPLETED
    return Job(next(_ids), queued, ask(**fields), state, queued, start, end, priority=priority)


def staged(extractor, jobs, site=LOG):
    state = QueueState(site, [extractor])
    advance(state, sorted(jobs, key=lambda job: job.submit), NOW)
    return state


def reading(extractor, jobs, site=LOG, **fields):
    """What a request made at NOW would read, by name."""
    state = staged(extractor, jobs, site)
    return dict(zip(state.names, state.features(ask(**fields), NOW), strict=True))


def random_history(seed, jobs=400, days=10):
    """No scheduler made it, so it has every oddity: ties, holds, overruns and cancellations."""
    random = Random(seed)
    submits = sorted(NOW - random.randrange(days * 24) * HOUR for _ in range(jobs))
    return [_random_job(random, number, submit) for number, submit in enumerate(submits)]


def random_request(random):
    partition = random.choice(["main", "long", "main,long", "gpu"])
    gpus = {"gpus": random.randint(1, 2), "gpu_type": random.choice(["", "a100", "v100"])}
    return ask(
        user=random.choice(["ann", "bob", "cy", "di"]),
        account=random.choice(["", "physics"]),
        partition=partition,
        time_limit=random.choice([None, HOUR, DAY]),
        cpus=random.choice([None, 1, 2, 7]),
        nodes=random.choice([None, 1, 2]),
        memory_mb=random.choice([None, 300, 3000]),
        **gpus if partition == "gpu" else {},
    )


def _random_job(random, number, submit):
    def span():
        return random.choice([0, 1, HOUR, HOUR, 5 * HOUR, random.randrange(days_at_most * DAY)])

    days_at_most = random.choice([1, 1, 1, 50])
    request, fate = random_request(random), random.random()
    eligible = submit + random.choice([0, 0, 0, HOUR])
    left = eligible + span()
    if fate < 0.03:
        return Job(number, submit, request, State.CANCELLED, end=left)
    if fate < 0.1:
        return Job(number, submit, request, State.CANCELLED, eligible, end=left)
    given = Allocation(random.choice([None, 8]), random.choice([None, 2]))
    times = eligible, left, left + span()
    return Job(number, submit, request, State.COMPLETED, *times, given, random.randrange(1000))


def advance(state, jobs, until):
    for event in timeline_until(jobs, until):
        state.apply(event)
