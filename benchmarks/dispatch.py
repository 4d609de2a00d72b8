"""Time one job's path from features to a machine, beside XGBoost with the Python reference.

The model has the run-time model's shape and is trained as it is, on a synthetic history. Exits with
status 1 if the bar is missed.
"""

import sys
import time

import numpy as np
import xgboost

from swhen.dispatch.cpu import CpuEngine
from swhen.dispatch.engine import ONE
from swhen.dispatch.reference import ReferenceEngine, zip_time
from swhen.evaluation.synthetic import EXAMPLE_SITE, synthesize
from swhen.forest import FixedForest
from swhen.runtime.samples import RunTimeSamples
from swhen.runtime.trees import fit_core

BAR = 100
MACHINES, DEPTH, ALPHA = 6, 10, round(0.618 * ONE)
JOBS, ROUNDS = 1000, 15
EVERY_MACHINE = 2**MACHINES - 1


def workload():
    """128 trees, and jobs as (features, scales). Machine m takes 1 + m/4 times as long."""
    samples = RunTimeSamples.of(synthesize(EXAMPLE_SITE, 40, seed=0, end=1_700_000_000)).by_end()
    machine = np.random.default_rng(0).integers(MACHINES, size=len(samples))
    names = tuple(map(str, range(MACHINES)))
    samples.partition[:] = np.array(names)[machine]
    samples.run_time[:] *= 1 + machine / 4
    jobs = [
        (features.astype(np.int32), (int(reference / 60 * ONE),) * MACHINES)
        for features, reference in zip(samples.features, samples.reference, strict=True)
    ]
    return fit_core(samples, names, trees=128), jobs[-JOBS:]


def with_swhen(model):
    engine = CpuEngine(MACHINES, DEPTH, ALPHA)
    engine.load(FixedForest.from_json(model), range(MACHINES))
    return engine, engine.dispatch


def with_xgboost(model):
    engine = ReferenceEngine(MACHINES, DEPTH, ALPHA)
    booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(model, "ascii"))
    rows = np.zeros((MACHINES, booster.num_features()), np.float32)
    rows[:, -1] = range(MACHINES)

    def dispatch(job, weight, features, scales, mask):
        rows[:, :-1] = features
        sums = (round(margin * ONE) for margin in booster.inplace_predict(rows).tolist())
        return engine.submit(job, weight, list(map(zip_time, sums, scales)), mask)

    return engine, dispatch


def stream(engine, dispatch, jobs):
    """Microseconds for each job, and the machines. Time passes after every 20 jobs."""
    machines, began = [], time.thread_time()
    for job, (features, scales) in enumerate(jobs):
        machines.append(dispatch(job, 100, features, scales, EVERY_MACHINE).machine)
        if job % 20 == 0:
            engine.advance(400)
    return (time.thread_time() - began) / len(jobs) * 1e6, machines


def main():
    model, jobs = workload()
    rounds = [
        [stream(*contender(model), jobs) for contender in (with_swhen, with_xgboost)]
        for _ in range(ROUNDS)
    ]
    (ours, chosen), (theirs, expected) = map(min, zip(*rounds, strict=True))
    alike = np.mean([a == b for a, b in zip(chosen, expected, strict=True)])
    listed = np.mean([machine is not None for machine in chosen])
    print(f"{len(jobs[0][0]) + 1} features; {listed:.0%} of jobs listed, {alike:.0%} placed alike")
    print(f"swhen {ours:.2f} us a job; XGBoost and the reference {theirs:.0f} us")
    print(f"{theirs / ours:.0f} times the rate (bar: {BAR})")
    return theirs / ours < BAR


if __name__ == "__main__":
    sys.exit(main())
