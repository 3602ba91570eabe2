"""Ask the upstream for the answers that rows lack. Each is kept as it arrives, so none is paid for twice."""

import asyncio
import random
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from calibrant.errors import BadUpstream, CalibrantError
from calibrant.settings import UpstreamSettings, load
from calibrant.upstream.client import DECISIONS_PATH, Upstream, read_reply
from calibrant.upstream.connection import Reply
from calibrant.wire.jsontext import Json, dumps, loads
from calibrant.wire.rows import Row, read_rows

_SENT = ("state", "questions", "language", "abstain", "reasoning")
_TRIES_WHEN_BUSY, _TRIES_WHEN_FAILING = 12, 4
_LONGEST_PAUSE = 60.0


@dataclass(frozen=True)
class Asking:
    upstream: str
    model: str
    concurrency: int
    kept: Path
    reask: bool

    def request(self, row: Row) -> tuple[str, bytes] | None:
        """The key and body of the request that a row needs, if it needs one."""
        fields = row.fields
        if not fields.get("targets") or (fields.get("response") is not None and not self.reask):
            return None
        if fields.get("state") is None:
            raise row.error("no `state` to ask about; the log keeps it only under `serve --log-state`")
        body = dumps(
            {"model": fields.get("model", self.model)} | {name: fields[name] for name in _SENT if name in fields}
        )
        return sha256(self.upstream.rstrip("/").encode() + body).hexdigest()[:32], body


def with_answers(path: Path, asking: Asking) -> Iterator[Row]:
    """The rows, each with a response. All are checked before the first is asked."""
    model, console = (
        load(UpstreamSettings, upstream=asking.upstream),
        Console(stderr=True, markup=False, highlight=False),
    )
    needed = set()
    for row in read_rows(path):
        row.check_labels()
        if request := asking.request(row):
            needed.add(request[0])
    with asking.kept.open("a+b") as file:
        kept = _Kept(file)
        if reused := len(needed & kept.places.keys()):
            console.print(f"{reused:,} answers come from {asking.kept}; delete it to ask again", soft_wrap=True)
        if missing := needed - kept.places.keys():
            with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console) as progress:
                progress.add_task("Asking", total=len(missing))
                asyncio.run(_Asker(model, kept, progress).ask_all(path, asking, missing))
        for row in read_rows(path):
            if request := asking.request(row):
                row.fields["response"] = kept.get(request[0])
            yield row


class _Kept:
    """JSON lines of a key and a response."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.places: dict[str, int] = {}
        file.seek(place := 0)
        line = b"\n"
        for line in file:
            with suppress(ValueError, KeyError, TypeError):
                self.places[loads(line)["key"]] = place
            place += len(line)
        if not line.endswith(b"\n"):
            file.write(b"\n")

    def add(self, key: str, response: Json) -> None:
        self.places[key] = self._file.seek(0, 2)
        self._file.write(dumps({"key": key, "response": response}) + b"\n")
        self._file.flush()

    def get(self, key: str) -> Json:
        self._file.seek(self.places[key])
        response: Json = loads(self._file.readline())["response"]
        return response


class _Asker:
    def __init__(self, model: UpstreamSettings, kept: _Kept, progress: Progress) -> None:
        self._upstream, self._kept, self._progress = Upstream(model), kept, progress
        self._paused_until = 0.0
        self._failure: CalibrantError | None = None

    async def ask_all(self, path: Path, asking: Asking, missing: set[str]) -> None:
        rows = read_rows(path)

        async def work() -> None:
            # After a failure, requests in flight still finish: they are paid for.
            while not self._failure and (row := next(rows, None)):
                if (request := asking.request(row)) and request[0] in missing:
                    missing.remove(request[0])
                    try:
                        self._kept.add(request[0], await self._ask(request[1]))
                        self._progress.advance(self._progress.task_ids[0])
                    except CalibrantError as error:
                        self._failure = self._failure or row.error(f"{error}. Answers so far are kept; run it again")

        await asyncio.gather(*(work() for _ in range(asking.concurrency)))
        self._upstream.close()
        if self._failure:
            raise self._failure

    async def _ask(self, body: bytes) -> Json:
        attempt = 0
        while True:
            while (pause := self._paused_until - time.monotonic()) > 0:
                await asyncio.sleep(pause + random.random() / 10)
            reply = await self._upstream.send("POST", DECISIONS_PATH, [("content-type", "application/json")], body)
            attempt += 1
            tries = (
                _TRIES_WHEN_BUSY if reply.status in (429, 529) else _TRIES_WHEN_FAILING if reply.status >= 500 else 1
            )
            if attempt >= tries:
                return _response(reply)
            self._paused_until = max(self._paused_until, time.monotonic() + _pause(reply, attempt))


def _pause(reply: Reply, attempt: int) -> float:
    headers, least = dict(reply.headers), 0.1 * 2**attempt
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return min(max(least / 10, float(headers[name]) * unit), _LONGEST_PAUSE)
    return float(min(least, _LONGEST_PAUSE))


def _response(reply: Reply) -> Json:
    if reply.status != 200:
        remedy = "; put its key in CALIBRANT_UPSTREAM_API_KEY" if reply.status in (401, 403) else ""
        raise BadUpstream(f"the upstream answered {reply.status} {reply.body[:300].decode(errors='replace')}{remedy}")
    if "x_calibrant" in (response := read_reply(reply.body)):
        raise BadUpstream("that URL is a Calibrant, whose answers are already calibrated; give the model's own URL")
    return response
