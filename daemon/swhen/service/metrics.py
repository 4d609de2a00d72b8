"""What Prometheus can scrape. No label holds a user's or a job's name."""

from collections.abc import Iterator
from functools import cache

import prometheus_client
from prometheus_client import Counter, Histogram, Metric
from prometheus_client.context_managers import Timer
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from swhen.jobs.errors import SwhenError
from swhen.service.config import MetricsConfig
from swhen.service.status import StatusTracker
from swhen.slurm import command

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


class Exporter(Collector):
    """Serves the metrics to Prometheus. A scrape reads only what is in memory."""

    def __init__(self, config: MetricsConfig, tracker: StatusTracker) -> None:
        self._tracker = tracker
        prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
        host, _, port = config.listen.rpartition(":")
        try:
            self._server, _ = prometheus_client.start_http_server(
                int(port),
                host.strip("[]"),
                certfile=config.certificate or None,
                keyfile=config.key or None,
                client_cafile=config.client_ca or None,
                client_auth_required=bool(config.client_ca),
            )
        except OSError as error:
            raise SwhenError(f"cannot serve metrics on {config.listen}: {error}") from error
        prometheus_client.REGISTRY.register(self)

    def close(self) -> None:
        prometheus_client.REGISTRY.unregister(self)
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
        for field, (name, meaning) in _SCORES.items():
            scores = GaugeMetricFamily(f"swhen_{name}", meaning, labels=["horizon_seconds"])
            for horizon in accuracy.horizons if accuracy else ():
                scores.add_metric([str(horizon.seconds)], getattr(horizon, field))
            yield scores
