"""Make an xclbin for the simulated card, as `v++ --link` makes one for a real card.

    link.py XCLBINUTIL OUTPUT KERNEL_XML LIBRARY [KERNEL_XML LIBRARY]

The kernels' arguments come from the very files that Vitis is given. In place of a bitstream, the
xclbin holds the paths of their Verilated libraries.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, parse, tostring

_GLOBAL = "1"
_CONTROL_SPACE = 0x10000
_MEMORY = {
    "m_type": "MEM_HBM",
    "m_used": "1",
    "m_sizeKB": "0x80000",
    "m_tag": "HBM[0]",
    "m_base_address": "0x400000000",
}


def sections(kernels: list[Element], libraries: list[Path]) -> dict[str, str]:
    """The text of each section, by its name and format."""
    project = Element("project", name="swhen")
    device = SubElement(SubElement(project, "platform"), "device", name="fpga0")
    core = SubElement(device, "core", name="OCL_REGION_0", target="hw_em")
    units, connections = [], []
    for index, kernel in enumerate(kernels):
        name, address = kernel.attrib["name"], hex((index + 1) * _CONTROL_SPACE)
        instance = SubElement(kernel, "instance", name=f"{name}_1")
        SubElement(instance, "addrRemap", base=address, port="s_axi_control")
        kernel.extend([*kernel.iterfind("ports/port"), *kernel.iterfind("args/arg")])
        core.append(kernel)
        units.append(
            {
                "m_type": "IP_KERNEL",
                "m_int_enable": "1",
                "m_interrupt_id": str(index),
                "m_ip_control": kernel.attrib["hwControlProtocol"].upper(),
                "m_base_address": address,
                "m_name": f"{name}:{name}_1",
            }
        )
        connections += [
            {"arg_index": arg.get("id"), "m_ip_layout_index": str(index), "mem_data_index": "0"}
            for arg in kernel.iterfind("arg")
            if arg.get("addressQualifier") == _GLOBAL
        ]
    return {
        "EMBEDDED_METADATA:RAW": tostring(project, "unicode"),
        "USER_METADATA:RAW": "\n".join(str(library.resolve()) for library in libraries),
        "MEM_TOPOLOGY:JSON": _table("mem_topology", "m_mem_data", [_MEMORY]),
        "IP_LAYOUT:JSON": _table("ip_layout", "m_ip_data", units),
        "CONNECTIVITY:JSON": _table("connectivity", "m_connection", connections),
    }


def _table(name: str, field: str, rows: list) -> str:
    return json.dumps({name: {"m_count": str(len(rows)), field: rows}})


def main(xclbinutil: str, output: str, *pairs: str) -> None:
    kernels = [kernel for path in pairs[::2] for kernel in parse(path).iter("kernel")]
    command = [xclbinutil, "--quiet", "--force", "--output", output]
    with tempfile.TemporaryDirectory() as folder:
        for section, text in sections(kernels, list(map(Path, pairs[1::2]))).items():
            path = Path(folder, section.partition(":")[0])
            path.write_text(text)
            command += ["--add-section", f"{section}:{path}"]
        subprocess.run(command, check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
