"""What answers with no daemon cost, beside squeue, on a real Slurm with a long synthetic queue.

The asker is an unprivileged user with no history. It needs root, and takes about five minutes.
"""

import argparse
import os
import shutil
import signal
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

from live_queue import alone, make_home, system_users

from swhen.sandbox.sandbox import open_sandbox

COMMANDS = "squeue", "scontrol", "sinfo", "sprio", "sshare", "sacct", "sacctmgr"
NODES, USERS, REPEATS, CALLS = 8, 10, 5, 100


def fill_queue(env: dict[str, str], count: int) -> None:
    rng, users = Random(1), system_users(USERS)

    def submit(flags: list[str], user: str) -> None:
        command = ["sbatch", "-Q", "-o", "/dev/null", "--wrap", "sleep 100000", *flags]
        subprocess.run(command, env=env, user=user, cwd="/tmp", check=True)

    sizes = [
        [f"-n{rng.choice((1, 2, 4, 8))}", f"-t{rng.randint(1, 24) * 60}"] for _ in range(count)
    ]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(submit, sizes, rng.choices(users, k=count)))


def cost(command: list[str], env: dict[str, str]) -> tuple[float, float]:
    """Seconds, and the most MB that it or a child held."""
    began = time.perf_counter()
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6


def counting(env: dict[str, str], calls: Path) -> dict[str, str]:
    """With this, each of Slurm's commands adds a byte to `calls`."""
    for name in COMMANDS:
        real = shutil.which(name, path=env["PATH"])
        calls.with_name(name).write_text(f'#!/bin/sh\necho >>{calls}\nexec {real} "$@"\n')
        calls.with_name(name).chmod(0o755)
    return env | {"PATH": f"{calls.parent}:{env['PATH']}"}


def first_answers(home: Path, env: dict[str, str]) -> bool:
    is_met = True
    for arguments in ["jobs"], ["forecast", "-n4", "-t60"]:
        peer, first, later = [], [], []
        for _ in range(REPEATS):
            shutil.rmtree(home / "swhen-polls", ignore_errors=True)
            peer.append(cost(["squeue"], env)[0])
            first.append(cost(alone(home, *arguments), env))
            later.append(cost(alone(home, *arguments), env)[0])
        squeue, seconds = statistics.median(peer), statistics.median(each for each, _ in first)
        megabytes, bar = max(each for _, each in first), 10 * squeue + 1
        print(
            f"swhen {arguments[0]}: {seconds:.2f} s at first, {seconds / bar:.2f} times ten of "
            f"squeue's {squeue:.2f} s plus a second; {statistics.median(later):.2f} s from the "
            f"cache; {megabytes:.0f} MB"
        )
        is_met &= seconds <= bar and megabytes < 300
    return is_met


def loop_of_calls(home: Path, env: dict[str, str]) -> bool:
    env, command = counting(env, calls := home / "calls"), alone(home, "jobs")
    shutil.rmtree(home / "swhen-polls")
    cost(command, env)
    one_poll, began = calls.stat().st_size, time.monotonic()
    shutil.rmtree(home / "swhen-polls")
    with ThreadPoolExecutor(CALLS) as pool:
        asked = []
        for number in range(CALLS):
            time.sleep(max(0, began + 60 * number / CALLS - time.monotonic()))
            asked.append(pool.submit(cost, command, env))
        slowest = max(each.result()[0] for each in asked)
    polls = calls.stat().st_size / one_poll - 1
    print(
        f"{CALLS} calls in a minute: {polls:.1f} times the {one_poll} calls to Slurm of one poll; "
        f"the slowest took {slowest:.1f} s"
    )
    return polls <= 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=10_000)
    jobs = parser.parse_args().jobs
    settings = [f"MaxJobCount={2 * jobs}", 'JobSubmitPlugins=""', "SchedulerParameters=defer"]
    with open_sandbox(NODES, slurm_settings=settings, synthetic=False) as sandbox:
        os.kill(sandbox.cluster.pids["swhend"], signal.SIGTERM)
        home, env = make_home(sandbox), sandbox.environment
        fill_queue(env, jobs + 4 * NODES)
        verdicts = first_answers(home, env), loop_of_calls(home, env)
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
