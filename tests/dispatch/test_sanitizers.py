"""Build the C with warnings as errors, and fill and drain it under AddressSanitizer and UBSan."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

from support import ROOT

SCRIPT = """
import numpy as np, _schedules

for machines, depth in (1, 256), (256, 2):
    schedules, everywhere = _schedules.Schedules(machines, depth, 65536), 2**machines - 1
    for job in range(600):
        sums = np.full(machines, (-(2**63), 2**20 + job, 2**63 - 1)[job % 3])
        schedules.zip(job, 255, everywhere, sums, [2**32 - 1 - job] * machines)
    print(schedules.cancel(0) + len(schedules.advance(2**32 - 1)))
"""


def test_the_schedules_are_clean(tmp_path):
    ask = ["gcc", "-print-file-name=libasan.so"]
    asan = shutil.which("gcc") and subprocess.check_output(ask, text=True).strip()
    if not asan or not Path(asan).is_absolute():
        pytest.skip("needs gcc and its libasan")
    flags = [
        "-std=c11",
        "-shared",
        "-fPIC",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-fsanitize=address,undefined",
    ]
    flags += [f"-I{sysconfig.get_path('include')}", f"-I{np.get_include()}"]
    sources = ROOT.glob("daemon/swhen/dispatch/native/*.c")
    subprocess.run(["gcc", *flags, *sources, "-o", tmp_path / "_schedules.so"], check=True)

    env = os.environ | {"LD_PRELOAD": asan, "ASAN_OPTIONS": "detect_leaks=0"}
    run = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert (run.stderr, run.stdout) == ("", "256\n512\n")
