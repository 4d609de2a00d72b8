"""What a Yosys netlist for UltraScale+ uses, and how deep its logic is."""

from collections import Counter
from functools import cache
from typing import Any, NamedTuple

# Lookup tables in one cell. An INV is counted, though most would fold into a neighbour.
_LUTS = {f"LUT{inputs}": 1 for inputs in range(1, 7)} | {
    "INV": 1,
    "SRL16E": 1,
    "SRLC32E": 1,
    "RAM32M": 4,
    "RAM64M": 4,
    "RAM32M16": 8,
    "RAM64M8": 8,
    "RAM64X1D": 2,
    "RAM128X1D": 4,
    "RAM256X1D": 8,
}
_FLIP_FLOPS = {"FDRE", "FDSE"}
_BLOCK_RAMS = {"RAMB36E2": 1.0, "RAMB18E2": 0.5}
_WIRED = {"CARRY4", "CARRY8", "MUXF7", "MUXF8", "MUXF9"}
_DSP = "DSP48E2"

Module = dict[str, Any]


class Usage(NamedTuple):
    luts: int
    flip_flops: int
    block_rams: float
    dsps: int


class Path(NamedTuple):
    """Between two registers or ports."""

    luts: int = 0
    carry_bits: int = 0
    dsps: int = 0

    def __str__(self) -> str:
        parts = zip(self, ("LUTs", "carry bits", "DSPs"), strict=True)
        return ", ".join(f"{count} {name}" for count, name in parts if count)

    @property
    def depth(self) -> float:
        """Ranks paths. It takes 32 bits of carry chain as one LUT, and a DSP as four."""
        return self.luts + self.carry_bits / 32 + 4 * self.dsps


class Netlist:
    """A top module, and instances of one more."""

    def __init__(self, modules: dict[str, Module], top: str, unit: str) -> None:
        self._modules, self._top, self._unit = {top: modules[top], unit: modules[unit]}, top, unit

    def cells(self) -> Counter[str]:
        top, unit = (
            Counter(cell["type"] for cell in module["cells"].values())
            for module in self._modules.values()
        )
        units = top.pop(self._unit)
        return top + Counter({kind: units * count for kind, count in unit.items()})

    def usage(self) -> Usage:
        cells = self.cells()
        if unknown := cells.keys() - {*_LUTS, *_FLIP_FLOPS, *_BLOCK_RAMS, *_WIRED, _DSP}:
            raise ValueError(f"a netlist must hold known primitives, not {sorted(unknown)}")
        return Usage(
            sum(cells[kind] * size for kind, size in _LUTS.items()),
            sum(cells[kind] for kind in _FLIP_FLOPS),
            sum(cells[kind] * size for kind, size in _BLOCK_RAMS.items()),
            cells[_DSP],
        )

    def deepest_path(self) -> Path:
        drivers = {
            (name, bit): (cell, port, at)
            for name, module in self._modules.items()
            for cell in module["cells"].values()
            for port, bits in _pins(cell, "output").items()
            for at, bit in enumerate(bits)
        }
        units = [c for c in self._modules[self._top]["cells"].values() if c["type"] == self._unit]
        unit_ports = self._modules[self._unit]["ports"]
        unit_inputs = {
            bit: {unit["connections"][name][at] for unit in units}
            for name, port in unit_ports.items()
            if port["direction"] == "input"
            for at, bit in enumerate(port["bits"])
        }

        def deepest(module: str, bits: Any) -> Path:
            return max((to(module, bit) for bit in bits), key=_depth, default=Path())

        @cache
        def to(module: str, bit: int | str) -> Path:
            if (module, bit) not in drivers:
                return deepest(self._top, unit_inputs.get(bit, ()) if module == self._unit else ())
            cell, port, at = drivers[module, bit]
            if cell["type"] == self._unit:
                return to(self._unit, unit_ports[port]["bits"][at])
            if (through := _through(cell, port, at)) is None:
                return Path()
            bits, own = through
            before = deepest(module, bits)
            return Path(*(a + b for a, b in zip(before, own, strict=True)))

        return max((to(*net) for net in drivers), key=_depth)


def _depth(path: Path) -> float:
    return path.depth


def _pins(cell: Module, direction: str) -> dict[str, list[Any]]:
    directions = cell["port_directions"]
    return {
        port: bits for port, bits in cell["connections"].items() if directions[port] == direction
    }


def _through(cell: Module, port: str, at: int) -> tuple[list[Any], Path] | None:
    """The inputs that reach an output within a cycle, and what they pass. None for a register."""
    kind, inputs = cell["type"], _pins(cell, "input")
    every = [bit for bits in inputs.values() for bit in bits]
    if kind.startswith("CARRY"):
        lower = inputs["S"][: at + 1] + inputs["DI"][: at + 1]
        return lower + inputs["CI"] + inputs.get("CYINIT", []), Path(carry_bits=at + 1)
    if kind == _DSP:
        registered = any(int(cell["parameters"].get(stage, "1"), 2) for stage in ("MREG", "PREG"))
        return None if registered else (every, Path(dsps=1))
    if kind.startswith(("RAM", "SRL")) and kind in _LUTS:
        addresses = [bits for name, bits in inputs.items() if name.startswith(("A", "DPRA"))]
        return [bit for bits in addresses for bit in bits], Path(luts=1)
    if kind in _LUTS or kind in _WIRED:
        return every, Path(luts=int(kind.startswith("LUT")))
    return None
