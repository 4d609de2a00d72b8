"""A synthetic workload whose true run times are known."""

from functools import cache
from random import Random

from support import job
from swhen.jobs.events import timeline
from swhen.jobs.units import DAY, HOUR
from swhen.runtime.retraining import retrain
from swhen.runtime.samples import RunTimeSamples

ORIGIN = 1_700_000_000
LIMIT = 12 * HOUR
USERS = [f"user{number}" for number in range(10)]
SLOWDOWN = {"fast": 1, "slow": 2}


def usual_time(user, name, partition):
    return (300 + 30 * USERS.index(user)) * {"prep": 1, "solve": 10}[name] * SLOWDOWN[partition]


@cache
def steady(days, seed=0):
    """200 jobs a day. Each runs within 20% of what its user, name and partition make usual."""
    random, jobs = Random(seed), []
    for number in range(200 * days):
        submit = ORIGIN + number * DAY // 200
        user, name, partition = map(random.choice, (USERS, ["prep", "solve"], list(SLOWDOWN)))
        end = submit + 5 + round(usual_time(user, name, partition) * random.uniform(0.8, 1.2))
        asked = {"user": user, "name": name, "partition": partition, "time_limit": LIMIT}
        jobs.append(job(number, submit, submit + 5, end, **asked))
    return jobs


@cache
def ended(days):
    return RunTimeSamples.of(steady(days)).by_end()


@cache
def first_model():
    """Trained on the first 20 days of `steady`."""
    return retrain(None, ended(26).ended(before=ORIGIN + 20 * DAY)).model


def fed(listener, jobs):
    for event in timeline(jobs):
        listener.apply(event)
    return listener
