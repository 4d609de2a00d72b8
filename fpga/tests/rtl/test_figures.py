import pytest
from fpga.sim import cycles
from fpga.sim.design import INFER, ROOT, SCHEDULE
from fpga.synth.figures import U55C_LUTS, row
from fpga.synth.netlist import Netlist
from fpga.synth.synthesis import synthesise


def test_a_job_on_six_machines_takes_at_most_64_cycles():
    assert cycles.to_predict(INFER) <= 64
    assert cycles.to_place(SCHEDULE) < cycles.to_see_through(SCHEDULE) <= 64


@pytest.mark.timeout(900)
@pytest.mark.parametrize(("design", "share"), [(INFER, 0.04), (SCHEDULE, 0.02)], ids=str)
def test_it_synthesises_within_the_published_share_of_a_card(design, share):
    netlist = synthesise(design)
    assert share / 2 < netlist.usage().luts / U55C_LUTS <= share
    assert netlist.deepest_path().depth < 7
    up_to_cycles = "|".join(row(design, netlist).split("|")[:5])
    assert up_to_cycles in (ROOT / "docs/fpga-kernels.md").read_text()


def cell(kind, outputs, **pins):
    directions = {pin: "output" if pin in outputs else "input" for pin in pins}
    return {"type": kind, "connections": pins, "port_directions": directions}


def test_paths_run_through_units_and_end_at_registers():
    top = [
        cell("LUT1", "O", I0=[1], O=[2]),
        cell("unit", "y", a=[1], y=[3]),
        cell("unit", "y", a=[2], y=[4]),
        cell("CARRY4", "O", CI=["0"], S=[1, 4, 1, 1], DI=[1] * 4, O=[5, 6, 7, 8]),
        cell("FDRE", "Q", D=[8], Q=[9]),
        cell("RAM64M8", ["DOA"], ADDRA=[9], DIA=[8], DOA=[10]),
    ]
    unit = [cell("LUT2", "O", I0=[1], I1=[1], O=[2])]
    ports = {"a": {"direction": "input", "bits": [1]}, "y": {"direction": "output", "bits": [2]}}
    modules = {
        "top": {"cells": dict(enumerate(top))},
        "unit": {"cells": dict(enumerate(unit)), "ports": ports},
    }
    netlist = Netlist(modules, "top", "unit")
    assert netlist.usage() == (1 + 2 + 8, 1, 0, 0)
    assert str(netlist.deepest_path()) == "2 LUTs, 4 carry bits"
