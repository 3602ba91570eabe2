"""Many timers of one length on a single timer of the event loop. Nearly all are stopped long before they are due."""

import asyncio
from collections.abc import Callable, Hashable
from itertools import takewhile
from time import monotonic
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)


class Timers(Generic[Key]):
    """`when_due` is called with each key that is not stopped within the time."""

    def __init__(self, seconds: float, when_due: Callable[[Key], object]) -> None:
        self._seconds = seconds
        self._when_due = when_due
        # The soonest first.
        self._due_at: dict[Key, float] = {}
        self._armed_until = 0.0

    def start(self, key: Key) -> None:
        now = monotonic()
        self._due_at[key] = now + self._seconds
        if self._armed_until < now:
            self._arm(now)

    def stop(self, key: Key) -> bool:
        """Whether it was still running."""
        return self._due_at.pop(key, None) is not None

    def _arm(self, now: float) -> None:
        self._armed_until = next(iter(self._due_at.values()))
        asyncio.get_running_loop().call_later(self._armed_until - now, self._ring, self._armed_until)

    def _ring(self, armed_until: float) -> None:
        if armed_until != self._armed_until:
            return
        self._armed_until = 0.0
        now = monotonic()
        # The loop may ring a little early.
        reached = max(now, armed_until)
        due = list(takewhile(lambda key: self._due_at[key] <= reached, self._due_at))
        for key in due:
            del self._due_at[key]
        if self._due_at:
            self._arm(now)
        for key in due:
            self._when_due(key)
