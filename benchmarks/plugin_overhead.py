"""What the plugin adds to sbatch, with a long queue.

Two sandboxes run side by side, one with the plugin and the daemon and one with neither. Each gets
the same pending jobs, and then the same calls in turn. Requests vary, so nothing can be cached.
"""

import argparse
import os
import random
import signal
import statistics
import subprocess
import time
from contextlib import ExitStack

from swhen.client import Client, Submission
from swhen.sandbox.sandbox import Sandbox, open_sandbox

DAEMON_DEFAULTS = {"slurm": {"poll_seconds": 15, "describe_seconds": 60, "stale_seconds": 180}}


def sbatch(sandbox: Sandbox, *options: str) -> tuple[float, str]:
    command = ["sbatch", "--output=/dev/null", *options, "--wrap", "sleep 9999"]
    environment = sandbox.environment
    began = time.perf_counter()
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return time.perf_counter() - began, result.stderr


def some_request(seeded: random.Random) -> list[str]:
    return [f"-N{seeded.randint(1, 4)}", f"-c{seeded.randint(1, 4)}", f"-t{seeded.randint(5, 900)}"]


def compare(with_it: Sandbox, without: Sandbox, calls: int, *options: str) -> float:
    """Prints the two medians, and returns the one without the plugin."""
    seeded, times, notes = random.Random(2), {with_it: [], without: []}, 0
    for _ in range(calls):
        request = some_request(seeded)
        for sandbox in seeded.sample(list(times), 2):
            seconds, message = sbatch(sandbox, *options, *request)
            times[sandbox].append(seconds)
            notes += "swhen: likely" in message
    ours, theirs = (statistics.median(times[each]) for each in (with_it, without))
    mean_ratio = statistics.fmean(times[with_it]) / statistics.fmean(times[without])
    print(
        f"{' '.join(['sbatch', *options]):20} {ours * 1e3:5.2f} ms against {theirs * 1e3:5.2f} ms:"
        f" {ours / theirs:.3f} times (means: {mean_ratio:.3f}); {notes} of {calls} had odds"
    )
    return theirs


def forecast_cost(sandbox: Sandbox, calls: int) -> float:
    """A whole forecast inside the daemon. Batches all but remove the round trip."""
    seeded, times = random.Random(3), []
    with Client(sandbox.address) as client:
        for _ in range(max(5, calls // 100)):
            batch = [
                Submission(nodes=seeded.randint(1, 4), time_limit=60 * seeded.randint(5, 900))
                for _ in range(100)
            ]
            began = time.perf_counter()
            assert all(forecast.wait for forecast in client.forecasts(batch))
            times.append((time.perf_counter() - began) / len(batch))
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pending", type=int, default=10_000)
    parser.add_argument("--calls", type=int, default=500)
    arguments = parser.parse_args()
    with ExitStack() as stack:
        with_it = stack.enter_context(open_sandbox(4, settings=DAEMON_DEFAULTS))
        without = stack.enter_context(open_sandbox(4, slurm_settings=['JobSubmitPlugins=""']))
        os.kill(without.cluster.pids["swhend"], signal.SIGTERM)
        seeded = random.Random(1)
        for number in range(arguments.pending + 1):
            request = some_request(seeded) if number else ["-N4", "-c4", "-t900"]
            for sandbox in (with_it, without):
                sbatch(sandbox, *request)
        time.sleep(2 * DAEMON_DEFAULTS["slurm"]["poll_seconds"])

        print(f"with {arguments.pending:,} jobs pending:")
        test_only = compare(with_it, without, arguments.calls, "--test-only")
        cost = forecast_cost(with_it, arguments.calls)
        print(f"{'one forecast':20} {cost * 1000:5.2f} ms: {cost / test_only:.3f} of a --test-only")
        compare(with_it, without, arguments.calls)


if __name__ == "__main__":
    main()
