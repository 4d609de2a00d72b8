"""A long stream of calls: a log's jobs and trained models, with trouble mixed in."""

import os
from functools import cache
from pathlib import Path
from random import Random

import numpy as np

from swhen.dispatch.calls import Advance, Cancel, Dispatch, Load, Schedules, Submit
from swhen.dispatch.engine import MAX_SCALE, MAX_TICKS, MAX_TIME, MAX_WEIGHT, ONE
from swhen.evaluation.synthetic import EXAMPLE_SITE, synthesize
from swhen.forest import FixedForest
from swhen.history.formats import read_log
from swhen.runtime.samples import RunTimeSamples
from swhen.runtime.trees import RECENT_TREES, fit_core, fit_recent

from .simulated import MACHINES

JOBS = 45_000
SWAP_AT = 20_000
EVERY_MACHINE = 2**MACHINES - 1

_FIRST_TRAINING = 4000
_NAMES = tuple(map(str, range(MACHINES)))
_INT32 = np.iinfo(np.int32)


def real_log():
    folder = os.environ.get("SWHEN_TRACES")
    return next(Path(folder).glob("CTC*.swf.gz"), None) if folder else None


@cache
def samples():
    """The machines are invented: each job is put on one, and machine m takes 1 + m/4 as long."""
    if log := real_log():
        jobs, _ = read_log(log)
    else:
        jobs = synthesize(EXAMPLE_SITE, 260, seed=0, end=1_700_000_000)
    found = RunTimeSamples.of(jobs[: _FIRST_TRAINING + JOBS + 500])
    found = found[found.reference > 0]
    machine = np.random.default_rng(0).integers(MACHINES, size=len(found))
    found.partition[:] = np.array(_NAMES)[machine]
    found.run_time[:] *= 1 + machine / 4
    return found


@cache
def models():
    """The first day's model of 128 trees, and that of a later day, with the machines' codes."""
    first = samples()[:_FIRST_TRAINING].by_end()
    later = samples()[SWAP_AT : SWAP_AT + _FIRST_TRAINING].by_end()
    core = fit_core(first, _NAMES, trees=FixedForest.MAX_TREES - RECENT_TREES)
    old, new = (FixedForest.from_json(core, fit_recent(core, s, _NAMES)) for s in (first, later))
    return Load(old, range(MACHINES)), Load(new, range(MACHINES)[::-1])


@cache
def calls():
    """Time passes in spells, too slowly for the jobs and then too fast, so lists fill and drain."""
    random, jobs = Random(0), samples()[_FIRST_TRAINING:][:JOBS]
    stream = [models()[0]]
    for job, (features, reference) in enumerate(zip(jobs.features, jobs.reference, strict=True)):
        if job == SWAP_AT:
            stream.append(models()[1])
        stream.append(_dispatch(random, job, features.astype(np.int32), reference))
        if job % 1500 == 0:
            stream += [Advance(MAX_TICKS), *_alike(random, first=2**31 + job)]
        elif random.random() < 0.3:
            stream.append(Advance(random.randrange(4 if job % 1500 < 700 else 1500)))
        if random.random() < 0.15:
            stream.append(Cancel(max(0, job - int(random.expovariate(1 / 30)))))
        if job % 100 == 99:
            stream.append(Schedules())
    return stream


def _dispatch(random, job, features, reference):
    scales = [min(int(reference / 30 * ONE), MAX_SCALE)] * MACHINES
    if random.random() < 0.03:
        extremes = [_INT32.min, _INT32.max, 0, -1]
        features = np.array(random.choices(extremes, k=len(features)), np.int32)
    if random.random() < 0.03:
        scales = random.choices([0, 1, MAX_SCALE], k=MACHINES)
    weight = random.choice([1, 100, 100, MAX_WEIGHT, random.randint(1, MAX_WEIGHT)])
    mask = EVERY_MACHINE if random.random() < 0.7 else random.getrandbits(MACHINES)
    return Dispatch(job, weight, features, scales, mask)


def _alike(random, first):
    """Into empty lists, so that they tie both for a machine and for a place."""
    weight, time = random.choice([(1, MAX_TIME), (MAX_WEIGHT, MAX_TIME), (MAX_WEIGHT, 1), (7, 90)])
    return [Submit(first + at, weight, [time] * MACHINES, EVERY_MACHINE) for at in range(30)]
