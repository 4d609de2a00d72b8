import os
from pathlib import Path

import pytest
from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner
from fpga.sim.design import INFER, ROOT, SCHEDULE, SHELL, TOOLS


@pytest.mark.timeout(900)
@pytest.mark.parametrize("design", [INFER, SCHEDULE], ids=str)
def test_the_buses_keep_their_rules(design, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{TOOLS}")
    monkeypatch.setenv("MAKEFLAGS", "OPT_FAST=-O0 OPT_GLOBAL=-O0 VM_PARALLEL_BUILDS=0")
    monkeypatch.syspath_prepend(Path(__file__).parent)
    runner = get_runner("verilator")
    runner.build(
        sources=design.sources,
        includes=[SHELL],
        hdl_toplevel=design.top,
        parameters=design.parameters,
        build_dir=ROOT / f"build/fpga/cocotb-{design}",
        # Only the ports need be visible, which builds and runs much faster.
        build_args=[
            "--no-public-flat-rw",
            "--public-depth",
            "1",
            str(ROOT / "fpga/sim/repeats.vlt"),
        ],
        timescale=("1ns", "1ps"),
    )
    assert get_results(runner.test("axi_bench", design.top)) == (4, 0)
