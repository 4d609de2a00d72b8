import subprocess

import pytest
from fpga.sim.design import INFER, SCHEDULE, SHELL, TOOLS, Design

EXTREMES = [Design("infer", 1), Design("infer", 256), Design("schedule", 1, 256)]


@pytest.mark.parametrize(
    "design", [INFER, SCHEDULE, *EXTREMES, Design("schedule", 256, 1)], ids=str
)
def test_lint_is_clean(design):
    settings = [f"-G{name}={value}" for name, value in design.parameters.items()]
    command = [TOOLS / "verilator", "--lint-only", "-Wall", "--quiet", f"-I{SHELL}", *settings]
    done = subprocess.run([*command, *design.sources], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
