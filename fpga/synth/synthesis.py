"""Synthesises a kernel for UltraScale+ with Yosys."""

import json
import re
import subprocess

from fpga.sim.design import ROOT, SHELL, TOOLS, Design
from fpga.synth.netlist import Netlist

# The module that a kernel repeats. It is mapped once, apart from the rest, which is much quicker.
_UNITS = {"infer": "swhen_grove", "schedule": "swhen_list"}


def synthesise(design: Design) -> Netlist:
    """Leaves the log and the netlist under build/fpga. A latch, loop or clash is an error."""
    stem = ROOT / f"build/fpga/synthesis-{design}"
    stem.parent.mkdir(parents=True, exist_ok=True)
    unit = _UNITS[design.kernel]
    sources = " ".join(str(file.relative_to(ROOT)) for file in design.sources)
    read = f"read_slang -I {SHELL.relative_to(ROOT)} {sources}"
    parameters = " ".join(f"-G {name}={value}" for name, value in design.parameters.items())
    # Yosys gives every constant of a black box to its instances, but the mapped unit has none.
    text = next(file for file in design.sources if file.stem == unit).read_text()
    constants = re.findall(r"(?:parameter int|localparam int|genvar) (\w+)", text)
    script = [
        f"{read} --top {design.top} --blackboxed-module {unit} {parameters}",
        f"delete ={unit}",
        f"setparam {' '.join(f'-unset {name}' for name in constants)} t:{unit}",
        f"{read} --top {unit}" + (f" -G DEPTH={design.depth}" if design.depth else ""),
        f"synth_xilinx -family xcup -top {design.top} -noiopad -noclkbuf -nowidelut -abc9",
        "check -assert",
        f"write_json {stem.relative_to(ROOT)}.json",
    ]
    command = [
        str(TOOLS / "yosys"),
        "-q",
        "-w",
        "Resizing cell port",
        "-l",
        f"{stem}.log",
        "-p",
        "; ".join(script),
    ]
    subprocess.run(command, cwd=ROOT, check=True)
    return Netlist(json.loads(stem.with_suffix(".json").read_text())["modules"], design.top, unit)
