"""A kernel with its parameters, and where its sources and tools are."""

import os
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / os.environ.get("RTL_TOOLS", "build/fpga/tools/bin")
SHELL = ROOT / "fpga/rtl/shell"


class Design(NamedTuple):
    kernel: str
    """`infer` or `schedule`."""
    machines: int = 6
    depth: int | None = None

    def __str__(self) -> str:
        return f"{self.kernel}-{self.machines}" + (f"x{self.depth}" if self.depth else "")

    @property
    def top(self) -> str:
        return f"swhen_{self.kernel}"

    @property
    def parameters(self) -> dict[str, int]:
        return {"MACHINES": self.machines} | ({"DEPTH": self.depth} if self.depth else {})

    @property
    def sources(self) -> list[Path]:
        """Packages first."""
        files = [*SHELL.glob("*.sv"), *SHELL.with_name(self.kernel).glob("*.sv")]
        return sorted(files, key=lambda file: (not file.stem.endswith("_pkg"), file))


INFER = Design("infer")
SCHEDULE = Design("schedule", depth=10)
