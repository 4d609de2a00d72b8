"""Build the C with warnings as errors, and fill and drain it under AddressSanitizer and UBSan."""

from support import run_sanitized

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
    assert run_sanitized("dispatch", "_schedules", SCRIPT, tmp_path) == "256\n512\n"
