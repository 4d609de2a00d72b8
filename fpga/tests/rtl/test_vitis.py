"""The Vitis files agree with the RTL and with each other. Vitis itself is not run.

`axi_bench.py` holds the registers to kernel.xml.
"""

import json
import re
import shlex
import subprocess
from configparser import ConfigParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from fpga.sim.design import INFER, ROOT, SCHEDULE, SHELL, TOOLS

VITIS = ROOT / "fpga/vitis"
LITE_REQUESTS = "awvalid awaddr wvalid wdata wstrb bready arvalid araddr rready"
LITE_RESPONSES = "awready wready bvalid bresp arready rvalid rdata rresp"
FROM_MASTER = {
    "s_axi_control": LITE_REQUESTS,
    "m_axi_gmem": f"{LITE_REQUESTS} awlen wlast arlen",
}
FROM_SLAVE = {
    "s_axi_control": LITE_RESPONSES,
    "m_axi_gmem": f"{LITE_RESPONSES} rlast",
}


def yosys_ports(top, sources, folder):
    script = f"read_slang -I {SHELL} {' '.join(sources)} --top {top}"
    script += " --blackboxed-module swhen_grove --blackboxed-module swhen_list"
    script += f"; blackbox {top}; write_json ports.json"
    subprocess.run([TOOLS / "yosys", "-q", "-p", script], cwd=folder, check=True)
    ports = json.loads((folder / "ports.json").read_text())["modules"][top]["ports"]
    return {name: (port["direction"], len(port["bits"])) for name, port in ports.items()}


def package(folder, *arguments):
    """Runs package.tcl in Yosys's Tcl, where Vivado's commands only write down their words."""
    words = " ".join(f"{{{word}}}" for word in arguments)
    (folder / "run.tcl").write_text(f"""
        set calls [open calls w]
        proc unknown args {{ puts $::calls [join $args \\t] }}
        set argv [list {words}]
        source {{{VITIS / "package.tcl"}}}
        close $calls
    """)
    command = [TOOLS / "yosys", "-q", "-c", "run.tcl"]
    if (done := subprocess.run(command, cwd=folder, capture_output=True, text=True)).returncode:
        raise ValueError(done.stderr)
    return [line.split("\t") for line in (folder / "calls").read_text().splitlines()]


def option(call, name):
    return call[call.index(name) + 1]


@pytest.mark.parametrize("design", [INFER, SCHEDULE], ids=str)
def test_what_is_packaged_has_the_ports_that_its_xml_names(design, tmp_path):
    calls = package(tmp_path, design.kernel, "kernel.xo", "MACHINES=3")
    last = {call[0]: call for call in calls}
    kernel = ElementTree.parse(option(last["package_xo"], "-kernel_xml")).find("kernel")
    vendor, library = (option(last["ipx::package_project"], o) for o in ("-vendor", "-library"))
    assert kernel.get("name") == option(last["package_xo"], "-kernel_name") == design.top
    assert kernel.get("vlnv") == f"{vendor}:{library}:{design.top}:1.0"

    sources = [name for name in last["add_files"][-1].split() if name.endswith("v")]
    assert "#(.MACHINES(3))" in Path(sources[-1]).read_text()
    ports = yosys_ports(design.top, sources, tmp_path)
    assert ports["ap_clk"] == ports["ap_rst_n"] == ("input", 1)
    assert ports["interrupt"] == ("output", 1)
    buses = {port.get("name"): port for port in kernel.iter("port")}
    assert buses.keys() == {option(call, "-busif") for call in calls if "-busif" in call}
    assert buses.keys() == {name.rpartition("_")[0] for name in ports if "_axi_" in name}
    for bus, port in buses.items():
        directions = ["output", "input"] if port.get("mode") == "master" else ["input", "output"]
        for signals, direction in zip((FROM_MASTER[bus], FROM_SLAVE[bus]), directions, strict=True):
            assert {ports[f"{bus}_{signal}"][0] for signal in signals.split()} == {direction}
        assert ports[f"{bus}_wdata"][1] == ports[f"{bus}_rdata"][1] == int(port.get("dataWidth"))
        address_bits = (int(port.get("range"), 16) - 1).bit_length()
        assert ports[f"{bus}_awaddr"][1] == ports[f"{bus}_araddr"][1] == address_bits


@pytest.mark.parametrize("settings", [[], ["MACHINES=2", "DEPTH=3"]], ids=["defaults", "set"])
def test_the_top_is_plain_verilog_that_passes_every_port_on(settings, tmp_path):
    calls = package(tmp_path, "schedule", "kernel.xo", *settings)
    sources = next(call for call in calls if call[0] == "add_files")[-1].split()
    sources.sort(key=lambda name: (not name.endswith("_pkg.sv"), name.endswith(".v")))
    assert Path(sources[-1]).name == "swhen_schedule.v"
    options = [
        "--lint-only",
        "-Wall",
        "-Wno-SYMRSVDWORD",
        "--quiet",
        "+1364-2001ext+v",
        f"-I{SHELL}",
    ]
    command = [TOOLS / "verilator", *options, *(s for s in sources if not s.endswith(".svh"))]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("setting", ["DEPTH=4", "MACHINES=0", "MACHINES=257", "MACHINES"])
def test_a_bad_parameter_is_named(setting, tmp_path):
    with pytest.raises(ValueError, match=f"from 1 to 256, not be '{setting}'"):
        package(tmp_path, "infer", "kernel.xo", setting)


@pytest.mark.parametrize(
    ("target", "cards"),
    [("one-card", [["infer", "schedule"]]), ("two-cards", [["infer"], ["schedule"]])],
)
def test_each_card_links_its_kernels_to_memory(target, cards, tmp_path):
    plan = subprocess.check_output(
        ["make", "--dry-run", "-C", VITIS, target, f"OUT={tmp_path}", "DEPTH=12"], text=True
    )
    commands = [shlex.split(line) for line in plan.replace("\\\n", " ").splitlines()]
    made = {}
    for arguments in (c[c.index("-tclargs") + 1 :] for c in commands if c[0] == "vivado"):
        calls = package(tmp_path, *arguments)
        made[option(calls[-1], "-xo_path")] = option(calls[-1], "-kernel_name")
    assert ".DEPTH(12)" in (tmp_path / "schedule/swhen_schedule.v").read_text()

    links = [command for command in commands if command[0] == "v++"]
    for link, kernels in zip(links, cards, strict=True):
        tops = [made[word] for word in link if word.endswith(".xo")]
        assert tops == [f"swhen_{kernel}" for kernel in kernels]
        for top, name in zip(tops, (word for word in link if word.endswith(".cfg")), strict=True):
            config = ConfigParser()
            config.read(VITIS / name)
            kernel, count, unit = config["connectivity"]["nk"].split(":")
            master = ElementTree.parse(VITIS / f"{top}.xml").find(".//port[@mode='master']")
            assert (kernel, count) == (top, "1")
            pattern = rf"{unit}\.{master.get('name')}:HBM\[\d+\]"
            assert re.fullmatch(pattern, config["connectivity"]["sp"])
