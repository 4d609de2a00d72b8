"""What Prometheus can scrape. No label holds a user's or a job's name."""

import socketserver
import ssl
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, MetricsHandler
from prometheus_client.context_managers import Timer
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from swhen.jobs.errors import SwhenError
from swhen.service.config import MetricsConfig
from swhen.service.present_waits import present_waits
from swhen.service.queue.cache import QueueCache, QueueUnavailableError
from swhen.service.sockets import resolve_address
from swhen.service.status import StatusTracker
from swhen.service.threads import SupervisedThread
from swhen.slurm import command

_CLIENT_TIMEOUT = 30
_BUCKETS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.5, 2, 10)

CALL_SECONDS = Histogram(
    "swhen_call_seconds", "Time spent on a gRPC call.", ["method"], buckets=_BUCKETS
)
PLUGIN_SECONDS = Histogram(
    "swhen_plugin_seconds", "Time from the plugin's call to its answer.", buckets=_BUCKETS
)
PLUGIN_TIMEOUTS = Counter("swhen_plugin_timeouts", "Answers that the plugin gave up on.")

_GAUGES = {
    "gives_odds": ("gives_odds", "1 while forecasts have odds."),
    "snapshot_age": ("queue_age_seconds", "Time since the queue was read."),
    "pending_jobs": ("pending_jobs", "Jobs that Slurm holds as pending."),
    "running_jobs": ("running_jobs", "Jobs that Slurm holds as running."),
    "history_jobs": ("history_jobs", "Jobs in the store."),
    "history_bytes": ("history_bytes", "The store's size."),
    "accounted_until": ("accounted_until_timestamp_seconds", "How far accounting is fetched."),
    "trained": ("trained_timestamp_seconds", "When training last succeeded."),
    "within_bound": ("within_bound_ratio", "Share of jobs that started within their 90% bound."),
}
_SCORES = {
    "forecast": ("forecast_odds_ratio", "Mean odds given of starting within the horizon."),
    "observed": ("observed_odds_ratio", "Share of those jobs that did start within it."),
    "brier": ("brier_score", "Mean squared error of those odds."),
    "jobs": ("scored_jobs", "Jobs that the scores for the horizon rest on."),
}

_PRESENT = {
    "jobs": ("waiting_jobs", "Jobs that wait for their turn, with a start in sight."),
    "median": ("expected_wait_seconds", "The median of their whole waits, as now expected."),
    "longest": ("longest_expected_wait_seconds", "The longest of them."),
}


def plugin_counts() -> tuple[int, int]:
    """Calls, and time-outs."""
    names = ("swhen_plugin_seconds_count", "swhen_plugin_timeouts_total")
    samples = (
        s for m in (*PLUGIN_SECONDS.collect(), *PLUGIN_TIMEOUTS.collect()) for s in m.samples
    )
    calls, timeouts = (int(sample.value) for sample in samples if sample.name in names)
    return calls, timeouts


@cache
def _call_seconds(method: str) -> Histogram:
    return CALL_SECONDS.labels(method)


def timing(method: str) -> Timer:
    return _call_seconds(method).time()


class _Server(socketserver.ThreadingTCPServer):
    """Unlike the library's, it can share its port with its successor on a reload, and a client
    that never ends its handshake holds up no other."""

    allow_reuse_address = allow_reuse_port = daemon_threads = True

    def __init__(self, config: MetricsConfig, registry: CollectorRegistry) -> None:
        self._tls = None
        if config.certificate:
            self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._tls.load_cert_chain(config.certificate, config.key or None)
            if config.client_ca:
                self._tls.load_verify_locations(config.client_ca)
                self._tls.verify_mode = ssl.CERT_REQUIRED
        self.address_family, place = resolve_address(config.listen)
        super().__init__(place, MetricsHandler.factory(registry))

    def finish_request(self, request: Any, client_address: Any) -> None:
        request.settimeout(_CLIENT_TIMEOUT)
        with (
            suppress(OSError),
            self._tls.wrap_socket(request, server_side=True) if self._tls else request as client,
        ):
            super().finish_request(client, client_address)


class Exporter(Collector):
    """Serves the metrics to Prometheus. A scrape reads only what is in memory."""

    def __init__(self, config: MetricsConfig, tracker: StatusTracker, queue: QueueCache) -> None:
        self._tracker, self._queue = tracker, queue
        prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
        registry = CollectorRegistry(auto_describe=True)
        registry.register(prometheus_client.REGISTRY)
        registry.register(self)
        try:
            self._server = _Server(config, registry)
        except OSError as error:
            raise SwhenError(f"cannot serve metrics on {config.listen}: {error}") from error
        SupervisedThread(self._server.serve_forever, "metrics").start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def collect(self) -> Iterator[Metric]:
        status, accuracy = self._tracker.status(), self._tracker.accuracy
        for field, (name, meaning) in _GAUGES.items():
            if (value := getattr(status, field)) is not None:
                yield GaugeMetricFamily(f"swhen_{name}", meaning, value)
        problems = GaugeMetricFamily("swhen_problem", "1 for each faulty part.", labels=["part"])
        for problem in status.problems:
            problems.add_metric([problem.part], 1)
        yield problems
        left_out = GaugeMetricFamily(
            "swhen_left_out", "Records left out in the last day.", labels=["kind", "stage"]
        )
        for each in status.left_out:
            left_out.add_metric([each.kind, each.stage], each.number)
        yield left_out
        calls = CounterMetricFamily("swhen_slurm_calls", "Calls to Slurm.", labels=["command"])
        for name, count in command.calls.copy().items():
            calls.add_metric([name], count)
        yield calls
        meaning = "Polls in which pyslurm failed, and squeue stood in."
        yield CounterMetricFamily("swhen_fallback_polls", meaning, status.fallback_polls)
        for field, (name, meaning) in _SCORES.items():
            scores = GaugeMetricFamily(f"swhen_{name}", meaning, labels=["horizon_seconds"])
            for horizon in accuracy.horizons if accuracy else ():
                scores.add_metric([str(horizon.seconds)], getattr(horizon, field))
            yield scores
        yield from self._present_waits()

    def _present_waits(self) -> Iterator[Metric]:
        rows = []
        with suppress(QueueUnavailableError):
            rows = present_waits(found) if (found := self._queue.snapshot().projection) else []
        for field, (name, meaning) in _PRESENT.items():
            gauge = GaugeMetricFamily(f"swhen_{name}", meaning, labels=["partition", "gpu_type"])
            for row in rows:
                gauge.add_metric([row.partition, row.gpu_type], getattr(row, field))
            yield gauge
