"""Structured logs, and the Prometheus series that each worker counts for itself."""

import json
import logging
import os
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    disable_created_metrics,
    generate_latest,
    multiprocess,
)
from prometheus_client.registry import Collector

log = logging.getLogger("calibrant")

_OVERHEAD_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1)
_UPSTREAM_SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)
_SET_SIZES = (1, 2, 3, 5, 10, 20, 50, 255)


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "process": record.process,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)


def log_as_json(level: int = logging.INFO) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    log.setLevel(level)


class Metrics:
    """Every label here takes its values from a fixed list or a calibration, never from a caller."""

    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = CollectorRegistry()
        self.decisions = self._counter("decisions", "Decision requests answered with 200")
        self.requests = self._labelled("requests", "Proxied requests by status", "route", "status")
        self.unguaranteed = self._labelled(
            "unguaranteed_answers", "Answers that were asked for a promise and got a note", "reason"
        )
        self.fallbacks = self._labelled("fallback_answers", "Answers served by no group, by the reason", "reason")
        self.answers = self._counter("answers", "Answers in those decisions")
        self.automated = self._labelled("automated_answers", "Answers that were served with `automate` true", "group")
        self.upstream_errors = self._labelled(
            "upstream_errors", "Upstream calls that failed through no fault of the request", "kind"
        )
        self.logged = self._labelled("log_decisions", "Decisions by where they were written", "outcome")
        self.overhead = self._histogram(
            "overhead_seconds", "A decision's time apart from the upstream", _OVERHEAD_SECONDS
        )
        self.upstream = self._histogram("upstream_seconds", "The time that the upstream took", _UPSTREAM_SECONDS)
        self.commits = self._histogram("log_commit_seconds", "The time to commit one batch", _OVERHEAD_SECONDS)
        self.set_size = self._histogram("set_size", "Options in each set served", _SET_SIZES)
        # A series that starts at zero lets Prometheus see its first increase.
        for status in (200, 401, 413, 422, 429, 500, 502, 503, 504, 529):
            for route in ("systemone", "decisions"):
                self.requests(route, status)
        for outcome in ("committed", "spooled", "replayed", "refused", "lost"):
            self.logged(outcome)
        for kind in ("unreachable", "timeout", "unreadable", "rate_limited", "key_refused", "server_error"):
            self.upstream_errors(kind)

    def scrape(self, shared: Collector) -> bytes:
        """All workers' counts, and the `shared` series that are the same on every worker."""
        registry = CollectorRegistry()
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        else:
            registry.register(self._registry)
        registry.register(shared)
        return generate_latest(registry)

    def _counter(self, name: str, text: str, *labels: str) -> Counter:
        return Counter(f"calibrant_{name}", text, labels, registry=self._registry)

    def _labelled(self, name: str, text: str, *labels: str) -> Callable[..., Counter]:
        """From the labels' values to their series. Cached, since `labels` checks them and takes a lock each time."""
        return cache(self._counter(name, text, *labels).labels)

    def _histogram(self, name: str, text: str, buckets: tuple[float, ...]) -> Histogram:
        return Histogram(f"calibrant_{name}", text, buckets=buckets, registry=self._registry)
