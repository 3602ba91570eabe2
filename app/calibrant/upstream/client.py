"""The client for the decision model. It follows no redirect and repeats no decision that may have been made."""

import asyncio
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, urlsplit

import aiohttp
from aiohttp.http import HttpProcessingError
from multidict import CIMultiDict
from yarl import URL

from calibrant.errors import BadUpstream, UpstreamTimeout
from calibrant.settings import UpstreamSettings
from calibrant.timers import Timers
from calibrant.upstream.pool import Answering, Pool, abort
from calibrant.upstream.reply import Headers, Reply, Unreadable
from calibrant.wire.encodings import decompress_aside

MODELS_PATH = "/v1/models"

_HIGHEST_STATUS = 599


class Upstream:
    """For one event loop."""

    def __init__(self, model: UpstreamSettings) -> None:
        self._model = model
        url = urlsplit(model.upstream)
        self._prefix = quote(url.path, safe="/%:@!$&'()*+,;=")
        self._own_headers = CIMultiDict({"host": url.netloc, "accept-encoding": "gzip, zstd"})
        self._withheld: tuple[str, ...] = ()
        if model.upstream_api_key:
            self._own_headers["authorization"] = f"Bearer {model.upstream_api_key.get_secret_value().strip()}"
            self._withheld = ("authorization", "x-api-key")
        self._pool: Pool | None = None
        self._timeouts: Timers[asyncio.Task[Any]] = Timers(model.upstream_timeout, asyncio.Task.cancel)

    async def close(self) -> None:
        if self._pool:
            await self._pool.close()
            self._pool = None

    async def send(
        self, method: str, target: str, headers: Headers, body: bytes, hold: Callable[[int], None] = lambda _: None
    ) -> Reply:
        """The reply, decompressed. `hold` is told of each piece of it, and may refuse. Cancelling ends the call."""
        pool = self._pool = self._pool or Pool(URL(self._model.upstream))
        sent = self._own_headers.copy()
        for name, value in headers:
            if name not in self._withheld:
                sent.add(name, value if value.isascii() else _as_utf8(value))
        sent["content-length"] = str(len(body))
        caller = asyncio.current_task(pool.loop)
        assert caller
        self._timeouts.start(caller)
        try:
            answering = await pool.ask(f"{method} {self._prefix}{target} HTTP/1.1", sent, body)
            content = await self._content(answering, hold)
            pool.keep(answering.connection)
        except asyncio.CancelledError:
            if self._timeouts.stop(caller) or caller.uncancel():
                raise
            seconds = self._model.upstream_timeout
            message = f"the upstream did not answer in {seconds:g} s (upstream_timeout); try again"
            raise UpstreamTimeout(message) from None
        except (aiohttp.ClientError, HttpProcessingError, OSError) as error:
            raise _explained(error) from None
        finally:
            self._timeouts.stop(caller)
        head = answering.head
        if head.code > _HIGHEST_STATUS:
            raise Unreadable(f"the upstream answered with status {head.code}, which HTTP does not have")
        if content and (encoding := head.headers.get("content-encoding")):
            content = await self._decompressed(content, encoding.lower(), hold)
        returned = [(name.decode("latin-1").lower(), value.decode("latin-1")) for name, value in head.raw_headers]
        return Reply(head.code, returned, content)

    async def _content(self, answering: Answering, hold: Callable[[int], None]) -> bytes:
        connection, _, stream = answering
        parts = []
        received = 0
        try:
            while not stream.at_eof():
                part = await answering.next_part()
                received += len(part)
                self._check_size(received)
                hold(len(part))
                parts.append(part)
        except BaseException:
            abort(connection)
            raise
        return b"".join(parts)

    async def _decompressed(self, content: bytes, encoding: str, hold: Callable[[int], None]) -> bytes:
        try:
            plain = await decompress_aside(content, encoding, self._model.max_reply_bytes)
        except ValueError as error:
            raise Unreadable(f"the upstream's reply cannot be read: {error}") from None
        self._check_size(len(plain))
        hold(max(len(plain) - len(content), 0))
        return plain

    def _check_size(self, size: int) -> None:
        limit = self._model.max_reply_bytes
        if size > limit:
            raise Unreadable(f"the upstream's reply is past the limit of {limit} bytes (max_reply_bytes)")


def _as_utf8(value: str) -> str:
    """aiohttp writes a header as UTF-8, so these are the caller's own bytes where those were valid."""
    return value.encode("latin-1").decode(errors="replace")


def _explained(error: Exception) -> BadUpstream:
    """aiohttp's own messages may hold the proxy's password."""
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return BadUpstream(f"the proxy answered {error.status} for the upstream; check HTTPS_PROXY and NO_PROXY")
    if isinstance(error, aiohttp.ClientConnectorError):
        cause = error.__cause__ or error
        reason = getattr(cause, "strerror", None) or type(cause).__name__
        if isinstance(error, aiohttp.ClientProxyConnectionError):
            return BadUpstream(f"cannot reach the proxy ({reason}); check HTTPS_PROXY and NO_PROXY")
        return BadUpstream(f"cannot reach the upstream ({reason}); check that it is up, and its URL")
    if isinstance(error, aiohttp.ClientResponseError | HttpProcessingError):
        return Unreadable("the upstream's reply is not HTTP; check its URL, and whether it wants https")
    kind = Unreadable if isinstance(error, aiohttp.ClientPayloadError) else BadUpstream
    return kind("the upstream closed the connection before it had answered; try again")
