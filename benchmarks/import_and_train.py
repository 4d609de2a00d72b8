"""How importing and training grow with the history: a whole SWF log against its first tenth."""

import argparse
import gzip
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def run(*arguments: object) -> tuple[float, float]:
    """A command's seconds, and its peak memory in MB."""
    command = [sys.executable, "-m", "swhen", *map(str, arguments)]
    began = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path, help="a gzipped SWF log")
    parser.add_argument("--model", default="boosted")
    arguments = parser.parse_args()
    with gzip.open(arguments.log, "rb") as file:
        count = sum(not line.startswith(b";") for line in file)

    totals = []
    with tempfile.TemporaryDirectory() as folder:
        for jobs in (count // 10, count):
            log, db = Path(folder, f"{jobs}.swf"), Path(folder, f"{jobs}.db")
            with gzip.open(arguments.log, "rb") as source, log.open("wb") as target:
                written = 0
                for line in source:
                    written += not line.startswith(b";")
                    if written <= jobs:
                        target.write(line)
            steps = {
                "import": run("import", log, "--db", db),
                "train": run("train", "--db", db, "--model", arguments.model),
            }
            totals.append(sum(seconds for seconds, _ in steps.values()))
            costs = (f"{name} {s:.1f} s, {mb:.0f} MB" for name, (s, mb) in steps.items())
            print(f"{jobs:9,} jobs: {'; '.join(costs)}")
    print(f"ten times the jobs take {totals[1] / totals[0]:.1f} times as long")


if __name__ == "__main__":
    main()
