"""Check `swhen replay --site` against a real Slurm, before and after nodes are added.

    python benchmarks/what_if.py run1 --seed 1
    python benchmarks/what_if.py --score run1 run2

One synthetic workload runs on two sandboxes at once: the site of steady_queue.py, and the same with
more nodes. Then the first one's sacct dump is replayed on what `swhen site` wrote of each. It needs
root, to submit as several users, and exits with status 1 if all the runs together miss a bar.
"""

import argparse
import json
import sched
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from itertools import takewhile
from pathlib import Path
from statistics import fmean

from live_queue import Run, system_users
from steady_queue import DEFAULT_INTERVALS, QUICK_INTERVALS
from steady_workload import ACCOUNTS, Arrival, arrivals

from swhen.history.formats import read_log
from swhen.sandbox.cluster import Cluster
from swhen.sandbox.reaper import Reaper
from swhen.sandbox.sandbox import Sandbox
from swhen.sites.site_file import SiteFile, read_site_file

ADDED = (2, 1, 0)
"""The further nodes in each group of the site file."""
WAIT_BAR, CHANGE_BAR = 0.15, 0.25
SWHEN = sys.executable, "-m", "swhen"


def sites(names, intervals):
    site = read_site_file(Path(__file__).with_name("steady_queue.toml"))
    users = [
        f"add user {name} Account={account} QOS=normal,quick DefaultQOS=normal"
        for name, account in zip(names, ACCOUNTS, strict=True)
    ]
    slurm = [*site.slurm, f"SchedulerParameters={intervals}", 'JobSubmitPlugins=""']
    today = site.model_copy(update={"sacctmgr": [*site.sacctmgr, *users], "slurm": slurm})
    nodes = [
        group.model_copy(update={"count": group.count + more})
        for group, more in zip(today.nodes, ADDED, strict=True)
    ]
    return {"today": today, "planned": today.model_copy(update={"nodes": nodes})}


@contextmanager
def slurm_of(site: SiteFile) -> Iterator[Run]:
    """With no daemon of ours."""
    folder = Path(tempfile.mkdtemp(prefix="swhen-"))
    with closing(Reaper(folder)) as reaper:
        folder.chmod(0o755)
        cluster = Cluster(folder, reaper, site, [])
        cluster.start()
        yield Run(Sandbox(cluster), {}, None)


def record(run: Run, workload: list[Arrival], names: list[str], dump: Path) -> None:
    dump.with_suffix(".toml").write_text(run.slurm(*SWHEN, "site"))
    timers, last_job = sched.scheduler(), {}

    def submit(arrival: Arrival) -> None:
        habit = arrival.habit
        flags = ["-J", habit.name, "-t", str(habit.minutes), *habit.flags.split()]
        if earlier := last_job.get(habit.follows):
            flags += ["-d", f"afterany:{earlier}"]
        job = last_job[habit.name] = run.submit(names[habit.user], flags, arrival.seconds)
        if arrival.cancelled_after:
            timers.enter(arrival.cancelled_after, 0, run.slurm, ("scancel", "-Q", job))

    for arrival in workload:
        timers.enter(arrival.after, 0, submit, (arrival,))
    timers.run()
    run.record_history(dump)


def measure(args: argparse.Namespace, folder: Path) -> None:
    """The sandboxes start in turn, lest both pick the same free port."""
    names = system_users(len(ACCOUNTS))
    workload = list(takewhile(lambda a: a.after < 60 * args.minutes, arrivals(args.seed, args.gap)))
    both = sites(names, QUICK_INTERVALS if args.quick_intervals else DEFAULT_INTERVALS)
    folder.mkdir(exist_ok=True)
    with ExitStack() as stack, ThreadPoolExecutor(len(both)) as threads:
        runs = {name: stack.enter_context(slurm_of(site)) for name, site in both.items()}
        recordings = [
            threads.submit(record, run, workload, names, folder / f"{name}.txt")
            for name, run in runs.items()
        ]
        for each in recordings:
            each.result()


def mean_waits(folder: Path) -> tuple[float, float, float, float]:
    """Real and replayed on today's site, and then on the planned one."""
    options = [f"--site={folder / name}.toml" for name in ("today", "planned")]
    found = json.loads(
        subprocess.check_output([*SWHEN, "replay", folder / "today.txt", *options, "--json"])
    )
    real = [
        fmean(job.wait for job in read_log(folder / f"{name}.txt")[0] if job.run_time)
        for name in ("today", "planned")
    ]
    today, planned = (run["mean_wait"] for run in found["runs"])
    return real[0], today, real[1], planned


def report(name: str, real: float, replayed: float, real_after: float, after: float) -> bool:
    """Returns whether both bars are met."""
    error, change, predicted = replayed / real - 1, real_after - real, after - replayed
    print(
        f"{name}: mean wait {real:.1f} s, replayed {replayed:.1f} s ({error:+.1%});"
        f" with more nodes {change:+.1f} s, predicted {predicted:+.1f} s"
        f" ({predicted / change - 1:+.1%})"
    )
    return abs(error) <= WAIT_BAR and abs(predicted / change - 1) <= CHANGE_BAR


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", type=Path, nargs="+", help="for site files and sacct's dumps")
    parser.add_argument("--score", action="store_true", help="only score these earlier runs")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--minutes", type=float, default=30, help="of arrivals")
    parser.add_argument("--gap", type=float, default=7, help="mean seconds between arrivals")
    parser.add_argument("--quick-intervals", action="store_true", help="of Slurm's schedulers")
    args = parser.parse_args()
    if not args.score:
        if len(args.folders) > 1:
            parser.error("a run takes one folder")
        measure(args, args.folders[0])
    runs = [mean_waits(folder) for folder in args.folders]
    for folder, waits in zip(args.folders, runs, strict=True):
        is_met = report(folder.name, *waits)
    if len(runs) > 1:
        is_met = report("mean of the runs", *map(fmean, zip(*runs, strict=True)))
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
