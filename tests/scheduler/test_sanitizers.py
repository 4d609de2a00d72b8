"""Build the C with warnings as errors, and roll random problems out under ASan and UBSan."""

from support import ROOT, run_sanitized

SCRIPT = f"""
import random, sys
import numpy as np
import _model
sys.modules["swhen.sched._model"] = _model
sys.path.append({str(ROOT / "tests")!r})
from scheduler.problems import random_probe, random_problem
from swhen.sched import engine

assert engine._model is _model
for seed in range(1500):
    problem, run_times, phase = random_problem(seed)
    timeline = engine.roll_out(engine.Tables.of(problem), np.array(run_times), phase)
    timeline.earliest(random_probe(random.Random(seed), problem))
print("done")
"""


def test_the_model_is_clean(tmp_path):
    assert run_sanitized("sched", "_model", SCRIPT, tmp_path) == "done\n"
