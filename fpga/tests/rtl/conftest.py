"""Tests of the RTL alone. `make test-rtl` installs their tools, and they build what they run."""

from contextlib import ExitStack

import pytest
from fpga.sim.verilated import Kernel


@pytest.fixture
def power_on():
    with ExitStack() as stack:
        yield lambda design: stack.enter_context(Kernel(design))


@pytest.fixture
def converse():
    """Sends some exchanges in one launch, checks every reply, and returns the cycles taken."""

    def converse(kernel, exchanges):
        commands, replies = zip(*exchanges, strict=True)
        outcome = kernel.run(*commands)
        assert outcome.messages == [reply for some in replies for reply in some]
        assert (outcome.faults, outcome.intact) == (0, True)
        return outcome.cycles

    return converse
