"""The command line against Python's start-up, and the Forecast call against an empty one.

The daemon serves a synthetic history. The empty call is the health check of the same server.
"""

import argparse
import multiprocessing
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from swhen.api import forecast_pb2 as pb
from swhen.api.forecast_pb2_grpc import ForecastsStub
from swhen.client import Client

BIN = Path(sys.executable).parent
CLIENTS = 32


def seconds_of(*command: object) -> float:
    began = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def call_between(address: str, is_empty: bool, begin: float, end: float) -> tuple[int, int]:
    """How many calls succeeded and failed. No two requests in a row are alike."""
    seeded, good, bad = random.Random(os.getpid()), 0, 0
    with grpc.insecure_channel(address) as channel:
        check, forecast = HealthStub(channel).Check, ForecastsStub(channel).Forecast
        time.sleep(max(0, begin - time.time()))
        while time.time() < end:
            asked = {"nodes": seeded.randint(1, 8), "time_limit": 60 * seeded.randint(1, 1440)}
            request = HealthCheckRequest() if is_empty else pb.ForecastRequest(submission=asked)
            try:
                is_good = (check if is_empty else forecast)(request, 30).status == 1
            except grpc.RpcError:
                is_good = False
            good, bad = good + is_good, bad + (not is_good)
    return good, bad


def measure(address: str, log: Path, seconds: float) -> None:
    ask = [BIN / "swhen", "forecast", "--address", address, "-N2", "-t60"]
    pairs = [(seconds_of(*ask), seconds_of(sys.executable, "-c", "import grpc")) for _ in range(40)]
    ours, floor = map(statistics.median, zip(*pairs, strict=True))
    print(f"swhen forecast {ours:.3f} s, import grpc {floor:.3f} s: {ours / floor:.2f}")

    with multiprocessing.get_context("spawn").Pool(CLIENTS) as pool:

        def load(is_empty: bool) -> tuple[float, int]:
            begin = time.time() + 1
            work = [(address, is_empty, begin, begin + seconds)] * CLIENTS
            good, bad = map(sum, zip(*pool.starmap(call_between, work, 1), strict=True))
            return good / seconds, bad

        pool.map(time.sleep, [8] * CLIENTS, 1)
        rounds = [(load(True)[0], load(False)[0]) for _ in range(3)]
        empty, full = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"{CLIENTS} clients: Forecast {full:,.0f}/s, empty {empty:,.0f}/s: {full / empty:.2f}"
        )

        with Client(address) as client:
            client.retrain()
        answered = failed = 0
        while "serving the newly trained models" not in log.read_text():
            rate, bad = load(False)
            answered, failed = answered + round(rate * seconds), failed + bad
        print(f"during a retraining: {answered:,} answered, {failed} failed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=4, help="of each round of load")
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as name:
        db, config, log = (Path(name, each) for each in ("db", "swhen.toml", "log"))
        seconds_of(BIN / "swhen", "synthesize", "--db", db, "--days", 30)
        seconds_of(BIN / "swhen", "train", "--db", db)
        config.write_text(
            f"db = '{db}'\nslurm.source = 'none'\n"
            f"[api]\nsocket = '{name}/sock'\nforecasts_a_second = 1e9\n"
        )
        with log.open("w") as file:
            daemon = subprocess.Popen([BIN / "swhend", "--config", config], stderr=file)
        try:
            while "answering on" not in log.read_text() and daemon.poll() is None:
                time.sleep(0.1)
            measure(f"unix:{name}/sock", log, seconds)
        finally:
            daemon.terminate()
            daemon.wait()


if __name__ == "__main__":
    main()
