"""Notice that a caller has left while its request is with the upstream."""

import asyncio

from starlette.types import Receive

from calibrant.timers import Timers
from calibrant.web.body import HungUp

# Watching costs a task, so only calls that last this long get one.
WATCH_AFTER_SECONDS = 0.05


class HangUpWatch:
    """Cancels the task that it is entered in if the caller leaves, and then raises HungUp."""

    __slots__ = ("_caller", "_receive", "_timers", "_watcher")

    def __init__(self, receive: Receive, timers: "Timers[HangUpWatch]") -> None:
        self._receive = receive
        self._timers = timers
        caller = asyncio.current_task()
        assert caller
        self._caller = caller
        self._watcher: asyncio.Task[None] | None = None

    def __enter__(self) -> None:
        self._timers.start(self)

    def __exit__(self, raised: type[BaseException] | None, *_: object) -> None:
        self._timers.stop(self)
        if self._watcher is None:
            return
        if self._watcher.done() and raised is asyncio.CancelledError:
            self._caller.uncancel()
            raise HungUp("the caller hung up") from None
        self._watcher.cancel()

    def begin(self) -> None:
        self._watcher = asyncio.create_task(self._watch())

    async def _watch(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self._caller.cancel()
