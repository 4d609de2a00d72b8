"""Tests of the RTL alone. `make test-rtl` installs their tools, and they build what they run."""

from contextlib import ExitStack

import pytest
from fpga.sim.verilated import Kernel


@pytest.fixture
def power_on():
    with ExitStack() as stack:
        yield lambda design: stack.enter_context(Kernel(design))
