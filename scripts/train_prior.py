"""Train the prior that ships with swhen on job logs, each of another site."""

import argparse
from pathlib import Path

from swhen.history.formats import read_log
from swhen.wait.boosted.model import BoostedModel
from swhen.wait.boosted.pretraining import SiteTrials, pretrain
from swhen.wait.boosted.prior import SHIPPED
from swhen.wait.dataset import collect


def trials_in(log: Path) -> SiteTrials:
    samples = collect(BoostedModel, *read_log(log))
    return SiteTrials.of(samples.as_of(samples.seen[-1] + 1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, nargs="+", metavar="LOG")
    parser.add_argument("--output", type=Path, default=SHIPPED)
    options = parser.parse_args()
    logs = sorted(options.logs, key=lambda log: log.name)
    options.output.write_bytes(pretrain({log.name: trials_in(log) for log in logs}).data)
