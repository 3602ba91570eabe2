"""Ask the upstream for the answers that rows lack. Each is kept as it arrives, so none is paid for twice."""

import asyncio
import pickle
import random
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from calibrant.errors import BadUpstream, CalibrantError
from calibrant.library.kept import Kept
from calibrant.library.requests import Request, Requests
from calibrant.rows.row import Row
from calibrant.settings import UpstreamSettings, load
from calibrant.upstream.client import DECISIONS_PATH, Upstream
from calibrant.upstream.reply import Reply, read_reply
from calibrant.wire.jsontext import Json

_REFUSED_AS_INVALID = (400, 422)
_BUSY = (429, 529)
_TRIES_WHEN_BUSY = 12
_TRIES_WHEN_FAILING = 4
_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 60.0


@dataclass(frozen=True)
class Asking:
    requests: Requests
    concurrency: int
    kept: Path


def with_answers(rows: Iterable[Row], asking: Asking) -> Iterator[Row]:
    """The rows, each with a response if it needs one. All are checked before the first is asked."""
    settings = load(UpstreamSettings, upstream=asking.requests.upstream)
    console = Console(stderr=True, markup=False, highlight=False)
    with TemporaryFile() as scratch:
        queue = _Queue(rows, asking.requests, scratch)
        keys = {request.key for _, request in queue if request}
        with asking.kept.open("a+b") as file:
            kept = Kept(file, afresh=asking.requests.reask)
            if reused := len(keys & kept.places.keys()):
                console.print(f"{reused:,} answers come from {asking.kept}; delete it to ask again", soft_wrap=True)
            if missing := keys - kept.places.keys():
                with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console) as progress:
                    progress.add_task("Asking", total=len(missing))
                    _Asker(settings, kept, progress).ask_all(iter(queue), missing, asking.concurrency)
            kept.finish()
            for row, request in queue:
                if request:
                    row.fields["response"] = kept.get(request.key)
                yield row


class _Queue:
    """Rows with their requests. They wait in a private file: the input may be a pipe, and too large to hold."""

    def __init__(self, rows: Iterable[Row], requests: Requests, file: IO[bytes]) -> None:
        self._requests = requests
        self._file = file
        self._count = 0
        self._abstained: set[str] = set()
        for row in rows:
            self._abstained |= requests.abstained_in(row)
            pickle.dump(row, file)
            self._count += 1

    def __iter__(self) -> Iterator[tuple[Row, Request | None]]:
        self._file.seek(0)
        for _ in range(self._count):
            row = pickle.load(self._file)
            self._requests.add_abstain(row, self._abstained)
            yield row, self._requests.needed_for(row)


class _Asker:
    def __init__(self, settings: UpstreamSettings, kept: Kept, progress: Progress) -> None:
        self._upstream = Upstream(settings)
        self._max_values = settings.max_values
        self._kept = kept
        self._progress = progress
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
        try:
            self._kept.add(request.key, await self._answer(request))
        except CalibrantError as error:
            self._failure = self._failure or row.error(f"{error}. Answers so far are kept; run it again")
        else:
            self._progress.advance(self._progress.task_ids[0])

    async def _answer(self, request: Request) -> Json:
        """Live traffic to an upstream that refuses `lang` cannot have it either."""
        if request.without_lang is None:
            return self._response(await self._ask(request.body))
        if self._takes_lang:
            reply = await self._ask(request.body)
            if reply.status not in _REFUSED_AS_INVALID:
                return self._response(reply)
        response = self._response(await self._ask(request.without_lang))
        self._takes_lang = False
        return response

    async def _ask(self, body: bytes) -> Reply:
        attempt = 0
        while True:
            while (pause := self._paused_until - time.monotonic()) > 0:
                # The workers do not all come back at once.
                await asyncio.sleep(pause + random.random() * _FIRST_PAUSE)
            reply = await self._upstream.send("POST", DECISIONS_PATH, [("content-type", "application/json")], body)
            attempt += 1
            if attempt >= _tries(reply.status):
                return reply
            self._paused_until = max(self._paused_until, time.monotonic() + _pause(reply, attempt))

    def _response(self, reply: Reply) -> Json:
        if reply.status != 200:
            remedy = "; put its key in CALIBRANT_UPSTREAM_API_KEY" if reply.status in (401, 403) else ""
            said = reply.body[:300].decode(errors="replace")
            raise BadUpstream(f"the upstream answered {reply.status} {said}{remedy}")
        response = read_reply(reply.body, self._max_values)
        if "x_calibrant" in response:
            raise BadUpstream("that URL is a Calibrant, whose answers are already calibrated; give the model's own URL")
        return response


def _tries(status: int) -> int:
    if status in _BUSY:
        return _TRIES_WHEN_BUSY
    return _TRIES_WHEN_FAILING if status >= 500 else 1


def _pause(reply: Reply, attempt: int) -> float:
    """It doubles with each attempt. The upstream may ask for more, or for as little as a tenth of it."""
    headers = dict(reply.headers)
    pause: float = _FIRST_PAUSE * 2**attempt
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            pause = max(pause / 10, float(headers[name]) * unit)
            break
    return min(pause, _LONGEST_PAUSE)
