"""Send rows' requests to the upstream, several at a time, and keep each answer as it arrives."""

import asyncio
import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from calibrant.errors import BadUpstream, CalibrantError
from calibrant.library.kept import Asked, Kept
from calibrant.library.requests import Request
from calibrant.rows.row import Row
from calibrant.settings import UpstreamSettings
from calibrant.upstream.client import Upstream
from calibrant.upstream.reply import Reply, read_reply
from calibrant.wire.jsontext import Json

_REFUSED_AS_INVALID = (400, 413, 422)
_FAILED = 500
_NOT_ALLOWED = (401, 403)
_BUSY = (429, 529)
_TRIES_WHEN_BUSY = 12
_TRIES_WHEN_FAILING = 4
_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 60.0
# Refusals are the fault of their rows while they are no more than this many and this share of the answers. Choices.
_FEW_REFUSALS = 5
_SHARE_REFUSED = 0.1


class KeyRefused(BadUpstream):
    """The upstream wants a key, or another one."""


class Asker:
    """It `passes_over` the few requests that the upstream refuses, or else fails at the first."""

    def __init__(
        self, settings: UpstreamSettings, kept: Kept, advance: Callable[[], None], *, passes_over: bool
    ) -> None:
        self._upstream = Upstream(settings)
        self._max_values = settings.max_values
        self._kept = kept
        self._advance = advance
        self._passes_over = passes_over
        self._answered = 0
        self._refused = 0
        self._paused_until = 0.0
        self._takes_lang = True
        self._failure: CalibrantError | None = None

    def ask_all(self, queue: Iterator[tuple[Row, Request | None]], missing: set[str], concurrency: int) -> None:
        """In a thread with its own event loop, since a notebook's thread already runs one."""
        loop = asyncio.new_event_loop()
        asking = loop.create_task(self._ask_together(queue, missing, concurrency))
        with closing(loop), ThreadPoolExecutor(1, "ask") as thread:
            try:
                thread.submit(loop.run_until_complete, asking).result()
            except KeyboardInterrupt:
                loop.call_soon_threadsafe(asking.cancel)
                raise
        if self._failure:
            raise self._failure

    async def _ask_together(
        self, queue: Iterator[tuple[Row, Request | None]], missing: set[str], concurrency: int
    ) -> None:
        async def work() -> None:
            for row, request in queue:
                # After a failure, requests in flight still finish: they are paid for.
                if self._failure:
                    return
                if request and request.key in missing:
                    missing.remove(request.key)
                    await self._ask_and_keep(row, request)

        try:
            await asyncio.gather(*(work() for _ in range(concurrency)))
        finally:
            await self._upstream.close()

    async def _ask_and_keep(self, row: Row, request: Request) -> None:
        self._kept.begin(request.key, row)
        try:
            reply, seconds = await self._answer(request)
            response = None if self._may_pass_over(reply) else self._response(reply, request)
        except CalibrantError as error:
            self._kept.abandon(request.key)
            of_row = row.error(f"{error}. Answers so far are kept; run it again")
            self._failure = self._failure or (error if isinstance(error, KeyRefused) else of_row)
            return
        if response is None:
            self._kept.abandon(request.key)
            self._refused += 1
        else:
            self._kept.add(request.key, Asked(response, seconds))
            self._answered += 1
        self._advance()

    def _may_pass_over(self, reply: Reply) -> bool:
        are_few = self._refused < _FEW_REFUSALS + _SHARE_REFUSED * self._answered
        may_be_its_own_fault = reply.status in (*_REFUSED_AS_INVALID, _FAILED)
        return self._passes_over and are_few and may_be_its_own_fault

    async def _answer(self, request: Request) -> tuple[Reply, float]:
        """Live traffic to an upstream that refuses `lang` cannot have it either."""
        path = request.dialect.path
        if request.without_lang is None:
            return await self._ask(path, request.body)
        if self._takes_lang:
            reply, seconds = await self._ask(path, request.body)
            if reply.status not in _REFUSED_AS_INVALID:
                return reply, seconds
        reply, seconds = await self._ask(path, request.without_lang)
        if reply.status == 200:
            self._takes_lang = False
        return reply, seconds

    async def _ask(self, path: str, body: bytes) -> tuple[Reply, float]:
        """The last reply, and how long that alone took."""
        attempt = 0
        while True:
            while (pause := self._paused_until - time.monotonic()) > 0:
                # The workers do not all come back at once.
                await asyncio.sleep(pause + random.random() * _FIRST_PAUSE)
            start = time.perf_counter()
            reply = await self._upstream.send("POST", path, [("content-type", "application/json")], body)
            attempt += 1
            if attempt >= _tries(reply.status):
                return reply, time.perf_counter() - start
            self._paused_until = max(self._paused_until, time.monotonic() + _pause(reply, attempt))

    def _response(self, reply: Reply, request: Request) -> Json:
        if reply.status != 200:
            said = f"the upstream answered {reply.status} {reply.body[:300].decode(errors='replace')}"
            if reply.status in _NOT_ALLOWED:
                raise KeyRefused(f"{said}; put its key in CALIBRANT_UPSTREAM_API_KEY")
            raise BadUpstream(said)
        response = read_reply(reply.body, self._max_values, request.dialect)
        if "x_calibrant" in response:
            raise BadUpstream("that URL is a Calibrant, whose answers are already calibrated; give the model's own URL")
        return response


def _tries(status: int) -> int:
    if status in _BUSY:
        return _TRIES_WHEN_BUSY
    return _TRIES_WHEN_FAILING if status >= _FAILED else 1


def _pause(reply: Reply, attempt: int) -> float:
    """It doubles with each attempt. The upstream may ask for more, or for as little as a tenth of it."""
    headers = dict(reply.headers)
    pause: float = _FIRST_PAUSE * 2**attempt
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            pause = max(pause / 10, float(headers[name]) * unit)
            break
    return min(pause, _LONGEST_PAUSE)
