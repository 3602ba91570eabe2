"""Measurements that may take longer than a page should: worked out in the background, and kept for the next look."""

import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from threading import Lock
from typing import Any, Generic, NamedTuple, TypeVar

Value = TypeVar("Value")

PATIENCE_SECONDS = 0.8
_FRESH_SECONDS = 300
_MOST_KEPT = 8


class Latest(NamedTuple, Generic[Value]):
    """`value` is None until the first result. It is out of date while `working` is set."""

    value: Value | None
    working: bool


@dataclass
class _Entry:
    version: Hashable
    started_at: float
    future: Future[Any]
    previous: Any = None

    def is_stale(self, version: Hashable) -> bool:
        return self.version != version or time.monotonic() - self.started_at > _FRESH_SECONDS


class Measurements:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(max_workers=2, thread_name_prefix="measure")
        self._lock = Lock()
        # The least recently used first.
        self._entries: dict[Hashable, _Entry] = {}

    def latest(
        self, key: Hashable, version: Hashable, work: Callable[[], Value], patience: float = PATIENCE_SECONDS
    ) -> Latest[Value]:
        """It waits until the work has had `patience` seconds."""
        with self._lock:
            entry = self._entries.pop(key, None)
            if entry is None:
                entry = self._start(work, version, previous=None)
            elif entry.future.done() and entry.is_stale(version):
                previous = entry.previous if entry.future.exception() else entry.future.result()
                entry = self._start(work, version, previous)
            self._entries[key] = entry
            if len(self._entries) > _MOST_KEPT:
                least_recent = next(iter(self._entries))
                self._entries.pop(least_recent).future.cancel()
        if not wait([entry.future], timeout=max(0, entry.started_at + patience - time.monotonic())).done:
            return Latest(entry.previous, working=True)
        if entry.future.exception():
            entry.version = None  # So that the next look tries again.
        return Latest(entry.future.result(), working=False)

    def _start(self, work: Callable[[], Any], version: Hashable, previous: Any) -> _Entry:
        return _Entry(
            version=version, started_at=time.monotonic(), future=self._threads.submit(work), previous=previous
        )
