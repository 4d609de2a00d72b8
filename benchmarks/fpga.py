"""What a job costs on the simulated cards, singly and in batches, beside the CPU engine.

Run `make simulated-cards` first. The model and the jobs are those of dispatch.py. The rate is what
the kernels' cycles would allow at a clock that no card has been shown to reach, with no time for
PCIe or the host: the kernels take turns.
"""

from contextlib import closing
from pathlib import Path

from dispatch import EVERY_MACHINE, MACHINES, workload
from swhen.dispatch.calls import Dispatch, Load
from swhen.dispatch.xrt.cards import Cards
from swhen.dispatch.xrt.timing import measure
from swhen.forest import FixedForest

ASSUMED_CLOCK = 300e6
BUILD = Path(__file__).parent.parent / "build/fpga/xrt"


def main():
    trees, rows = workload()
    model = Load(FixedForest.from_json(trees), range(MACHINES))
    jobs = [Dispatch(job, 100, *row, EVERY_MACHINE) for job, row in enumerate(rows)]
    with closing(Cards({"0": BUILD / "swhen.xclbin"}, str(BUILD / "python3"), 60)) as cards:
        timings = measure(cards, model, jobs)
    for each in timings:
        line = f"{each.way}: {each.host_seconds * 1e6:.1f} us of the host's CPU a job"
        if cycles := each.infer_cycles + each.schedule_cycles:
            line += f"; {each.infer_cycles:.0f} + {each.schedule_cycles:.0f} cycles"
            line += f", or {ASSUMED_CLOCK / cycles:,.0f} jobs/s at {ASSUMED_CLOCK / 1e6:.0f} MHz"
        print(line)


if __name__ == "__main__":
    main()
