"""Build the C with warnings as errors, and run every kernel under AddressSanitizer and UBSan."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

from forest.models import random_model

SCRIPT = """
import sys, pathlib, numpy as np, _engine
sys.modules["swhen.forest._engine"] = _engine
from swhen.forest import FixedForest, Forest

results = 0
for path in pathlib.Path().glob("*.json"):
    kind, dtype = (FixedForest, np.int32) if path.stem == "fixed" else (Forest, np.float32)
    for portable in False, True:
        forest = kind.from_json(path.read_text(), portable=portable)
        for n_rows in 1, 7, 513:
            rows = np.frombuffer(np.random.default_rng(0).bytes(n_rows * 12), dtype).reshape(-1, 3)
            results += forest.predict(rows).size
            results += forest.sweep(rows[:, :2], np.arange(17, dtype=dtype)).size
print(results)
"""


def test_kernels_are_clean(tmp_path):
    ask = ["gcc", "-print-file-name=libasan.so"]
    asan = shutil.which("gcc") and subprocess.check_output(ask, text=True).strip()
    if not asan or not Path(asan).is_absolute():
        pytest.skip("needs gcc and its libasan")
    flags = "-std=c11 -shared -fPIC -Wall -Wextra -Werror -fsanitize=address,undefined"
    includes = [f"-I{sysconfig.get_path('include')}", f"-I{np.get_include()}"]
    sources = Path(__file__).parents[2].glob("daemon/swhen/forest/native/*.c")
    subprocess.run(["gcc", *flags.split(), *includes, *sources, "-o", tmp_path / "_engine.so"])
    random = np.random.default_rng(0)
    for name, leaves in {"fixed": 32, "small": 32, "large": 256, "huge": 257}.items():
        model = random_model(random, 9, leaves, 3, random.normal(size=2000))
        (tmp_path / f"{name}.json").write_text(model)

    env = {**os.environ, "LD_PRELOAD": asan, "ASAN_OPTIONS": "detect_leaks=0"}
    run = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert (run.stderr, run.stdout) == ("", f"{4 * 2 * (1 + 7 + 513) * (1 + 17)}\n")
