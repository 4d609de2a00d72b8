"""Prints the table of docs/fpga-kernels.md. Run it with `make rtl-figures`."""

from fpga.sim import cycles
from fpga.sim.design import Design
from fpga.synth.netlist import Netlist
from fpga.synth.synthesis import synthesise

U55C_LUTS = 1_303_680

DESIGNS = [
    *(Design("infer", machines) for machines in (6, 32, 140)),
    Design("schedule", 6, 10),
    Design("schedule", 6, 40),
    *(Design("schedule", machines, 10) for machines in (32, 140)),
]
HEADING = (
    "| Kernel | Machines | Depth | Cycles a job | LUTs | Of a U55C | Flip-flops | Block RAMs "
    "| DSPs | Deepest path |\n" + "|---" * 10 + "|"
)


def row(design: Design, netlist: Netlist) -> str:
    if design.kernel == "infer":
        pace = f"{cycles.to_predict(design):,.0f}"
    else:
        pace = f"{cycles.to_see_through(design):.0f} ({cycles.to_place(design):.0f})"
    usage, path = netlist.usage(), netlist.deepest_path()
    cells = [
        f"`{design.top}`",
        str(design.machines),
        str(design.depth or ""),
        pace,
        f"{usage.luts:,}",
        f"{usage.luts / U55C_LUTS:.1%}",
        f"{usage.flip_flops:,}",
        f"{usage.block_rams:g}",
        str(usage.dsps),
        str(path),
    ]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    print(HEADING)
    for design in DESIGNS:
        print(row(design, synthesise(design)), flush=True)
