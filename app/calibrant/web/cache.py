"""Measurements that may take longer than a page should: worked out in the background, and kept for the next look."""

import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from threading import Lock
from typing import Any, Generic, NamedTuple, TypeVar

Value = TypeVar("Value")

_PATIENCE_SECONDS = 0.6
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


class Background:
    def __init__(self) -> None:
        self._threads, self._lock = ThreadPoolExecutor(2, "measure"), Lock()
        self._entries: dict[Hashable, _Entry] = {}

    def latest(self, key: Hashable, version: Hashable, work: Callable[[], Value]) -> Latest[Value]:
        with self._lock:
            entry = self._entries.pop(key, None)
            if entry is None:
                entry = _Entry(version, time.monotonic(), self._threads.submit(work))
            elif entry.future.done() and (
                entry.version != version or time.monotonic() - entry.started_at > _FRESH_SECONDS
            ):
                previous = entry.previous if entry.future.exception() else entry.future.result()
                entry = _Entry(version, time.monotonic(), self._threads.submit(work), previous)
            self._entries[key] = entry
            if len(self._entries) > _MOST_KEPT:
                self._entries.pop(next(iter(self._entries))).future.cancel()
        if not wait([entry.future], max(0, entry.started_at + _PATIENCE_SECONDS - time.monotonic())).done:
            return Latest(entry.previous, True)
        if entry.future.exception():
            entry.version = None
        return Latest(entry.future.result(), False)
