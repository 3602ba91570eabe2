"""The client for the decision model. It follows no redirect and repeats no decision that may have been made."""

import asyncio
import time
from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

from pyreqwest.client import Client, ClientBuilder
from pyreqwest.exceptions import BuilderError, ConnectError, PyreqwestError, RequestTimeoutError, TransportError

from calibrant.errors import BadUpstream, Invalid, UpstreamTimeout
from calibrant.settings import Model
from calibrant.wire.jsontext import Json, loads, nests_deeper

DECISIONS_PATH, MODELS_PATH = "/v1/systemone", "/v1/models"
Headers = list[tuple[str, str]]

_IDLE_SECONDS = 30
# A connection that was already closing fails within a round trip. A later failure may follow a decision.
_STALE_SECONDS = 1.0
_CHUNK = 1 << 20
_DEEPEST_REPLY = 220


class Reply(NamedTuple):
    status: int
    headers: Headers
    body: bytes


class Unreadable(BadUpstream):
    """The upstream answered, with something that cannot be used."""


class Upstream:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._pooled, self._fresh = _client(model, keep_alive=True), _client(model, keep_alive=False)
        self._key = model.upstream_api_key and ("authorization", f"Bearer {model.upstream_api_key.get_secret_value()}")
        # The client does not say whether it reused a connection, so count those that may be lying idle.
        self._idle, self._idle_since = 0, 0.0

    async def close(self) -> None:
        await asyncio.gather(self._pooled.close(), self._fresh.close())

    async def send(
        self, method: str, target: str, headers: Headers, body: bytes, hold: Callable[[int], None] | None = None
    ) -> Reply:
        """`hold` is told of each part of the reply as it arrives, and may refuse it."""
        if self._key:
            headers = [*(header for header in headers if header[0] not in ("authorization", "x-api-key")), self._key]
        start = time.monotonic()
        reused = self._idle > 0 and start - self._idle_since < _IDLE_SECONDS
        self._idle = self._idle - 1 if reused else 0
        try:
            try:
                reply = await self._exchange(self._pooled, method, target, headers, body, hold)
            except TransportError as error:
                stale = reused and time.monotonic() - start < _STALE_SECONDS
                if not stale or isinstance(error, ConnectError | RequestTimeoutError):
                    raise
                return await self._exchange(self._fresh, method, target, headers, body, hold)
        except (BuilderError, ValueError):
            raise Invalid.at(("header",), "a header or the query cannot be sent on; use printable ASCII") from None
        except PyreqwestError as error:
            raise self._failure(error) from None
        if ("connection", "close") not in reply.headers:
            self._idle, self._idle_since = self._idle + 1, time.monotonic()
        return reply

    async def _exchange(
        self,
        client: Client,
        method: str,
        target: str,
        headers: Headers,
        body: bytes,
        hold: Callable[[int], None] | None,
    ) -> Reply:
        request = client.request(method, self._model.upstream + target).headers(headers).body_bytes(body)
        async with request.build_streamed() as response:
            parts, size, reader = [], 0, response.body_reader
            try:
                while part := await reader.read(_CHUNK):
                    parts.append(part.to_bytes())
                    size += len(part)
                    if size > self._model.max_reply_bytes:
                        limit = self._model.max_reply_bytes
                        raise Unreadable(f"the upstream's reply is past the limit of {limit} bytes (max_reply_bytes)")
                    if hold:
                        hold(len(part))
                    if len(part) < _CHUNK:
                        break
            except PyreqwestError as error:
                # It has begun to answer, so this must not look like a stale connection.
                raise self._failure(error) from None
            return Reply(response.status, list(response.headers.items()), b"".join(parts))

    def _failure(self, error: PyreqwestError) -> BadUpstream | UpstreamTimeout:
        if isinstance(error, RequestTimeoutError):
            seconds = self._model.upstream_timeout
            return UpstreamTimeout(f"the upstream did not answer within {seconds:g} s (upstream_timeout); try again")
        causes = (getattr(error, "details", None) or {}).get("causes") or [{"message": type(error).__name__}]
        return BadUpstream(f"no answer from the upstream ({causes[-1]['message']}); check that it is up, and its URL")


def read_reply(body: bytes) -> Json:
    """The body of a 200 to a decision."""
    try:
        response = None if nests_deeper(body, _DEEPEST_REPLY) else loads(body)
    except ValueError:
        response = None
    if not isinstance(response, dict) or not isinstance(response.get("answers"), dict):
        raise Unreadable("the upstream answered 200 without a JSON object of `answers`; check that its URL is right")
    return response


def _client(model: Model, *, keep_alive: bool) -> Client:
    builder = ClientBuilder().follow_redirects(False).timeout(timedelta(seconds=model.upstream_timeout))
    builder = builder.pool_idle_timeout(timedelta(seconds=_IDLE_SECONDS)).http1_lower_case_headers()
    return builder.pool_max_idle_per_host(model.max_requests_in_flight if keep_alive else 0).build()
