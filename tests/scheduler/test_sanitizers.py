"""Build the C with warnings as errors, and roll random problems out under ASan and UBSan."""

from support import ROOT, run_sanitized

SCRIPT = f"""
import random, sys
import numpy as np
import _model
sys.modules["swhen.sched._model"] = _model
sys.path.append({str(ROOT / "tests")!r})
from scheduler.problems import random_probe, random_problem
from scheduler.stepping import open_problem
from swhen.sched import controller, engine, pooled

assert engine._model is _model
for seed in range(1500):
    problem, run_times, phase = random_problem(seed)
    timeline = engine.roll_out(engine.Tables.of(problem), np.array(run_times), phase)
    timeline.earliest(random_probe(random.Random(seed), problem))

    draw = random.Random(seed).randint
    capacity = draw(1, 2 ** draw(1, 40))
    most = 6, capacity, *[10 ** draw(1, 9)] * 3
    groups = np.array([[draw(1, each) for each in most] for _ in range(9)])
    running, ahead = groups[: seed % 2].tobytes(), groups[seed % 10 :].tobytes()
    pooled.pooled_starts(capacity, running, ahead, pooled.Group(1, *groups[1, 1:]))
for seed in range(300):
    problem, _, _ = open_problem(seed)
    stepped = controller.Controller(engine.Tables.of(problem))
    for now in range(0, 400, 20):
        stepped.has_room(now, 0)
        stepped.schedule(now, np.arange(problem.settings.queued), now % 3 == 0)
        for each in stepped.running()[::2]:
            stepped.end(each.task)
print("done")
"""


def test_the_model_is_clean(tmp_path):
    assert run_sanitized("sched", "_model", SCRIPT, tmp_path) == "done\n"
