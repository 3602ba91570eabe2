"""The client for the decision model. It follows no redirect and repeats no decision that may have been made."""

import asyncio
import ssl
import time
from base64 import b64encode
from collections import deque
from collections.abc import Callable
from typing import cast
from urllib.parse import SplitResult, quote, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from calibrant.errors import BadUpstream, UpstreamTimeout
from calibrant.settings import UpstreamSettings
from calibrant.upstream.connection import Connection, Headers, Reply, Unanswered, Unreadable
from calibrant.wire.encodings import decompress
from calibrant.wire.jsontext import Json, loads, nests_deeper

DECISIONS_PATH = "/v1/systemone"
MODELS_PATH = "/v1/models"

_IDLE_SECONDS = 30
_DEEPEST_REPLY = 220


class Upstream:
    def __init__(self, model: UpstreamSettings) -> None:
        self._model = model
        url = urlsplit(model.upstream)
        self._tls = ssl.create_default_context() if url.scheme == "https" else None
        self._host = url.hostname or ""
        self._port = url.port or (443 if self._tls else 80)
        self._prefix = quote(url.path, safe="/%:@!$&'()*+,;=")
        self._own_lines = f"host: {url.netloc}\r\naccept-encoding: gzip, zstd\r\n"
        self._withheld: tuple[str, ...] = ()
        if model.upstream_api_key:
            self._own_lines += f"authorization: Bearer {model.upstream_api_key.get_secret_value().strip()}\r\n"
            self._withheld = ("authorization", "x-api-key")
        self._gateway = _gateway_to(self._host) if self._tls else None
        # The longest idle on the left.
        self._idle: deque[Connection] = deque()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().transport.abort()

    async def send(
        self, method: str, target: str, headers: Headers, body: bytes, hold: Callable[[int], None] = lambda _: None
    ) -> Reply:
        """The reply, decompressed. `hold` is told of each piece of it, and may refuse. Cancelling ends the call."""
        lines = "".join([f"{name}: {value}\r\n" for name, value in headers if name not in self._withheld])
        head = (
            f"{method} {self._prefix}{target} HTTP/1.1\r\n{self._own_lines}{lines}content-length: {len(body)}\r\n\r\n"
        )
        request = head.encode("latin-1") + body
        limit = self._model.max_reply_bytes
        received = 0

        def arrived(size: int) -> None:
            nonlocal received
            received += size
            if received > limit:
                raise Unreadable(f"the upstream's reply is past the limit of {limit} bytes (max_reply_bytes)")
            hold(size)

        try:
            async with asyncio.timeout(self._model.upstream_timeout):
                reply = await self._exchange(request, arrived)
        except TimeoutError:
            seconds = self._model.upstream_timeout
            raise UpstreamTimeout(
                f"the upstream did not answer in {seconds:g} s (upstream_timeout); try again"
            ) from None
        for name, value in reply.headers:
            if name == "content-encoding" and reply.body:
                try:
                    content = decompress(reply.body, value.lower(), limit)
                except ValueError as error:
                    raise Unreadable(f"the upstream's reply cannot be read: {error}") from None
                growth = max(len(content) - len(reply.body), 0)
                arrived(growth)
                return reply._replace(body=content)
        return reply

    async def _exchange(self, request: bytes, arrived: Callable[[int], None]) -> Reply:
        """Try again, once, only if a kept connection closes unanswered, as one does that was dropped as idle."""
        connection = self._reuse()
        while True:
            reused = connection is not None
            if connection is None:
                connection = await self._connect()
            try:
                return await connection.exchange(request, arrived)
            except Unanswered:
                if not reused:
                    raise
            finally:
                self._release(connection)
            connection = None

    def _reuse(self) -> Connection | None:
        oldest = time.monotonic() - _IDLE_SECONDS
        while self._idle and self._idle[0].idle_since < oldest:
            self._idle.popleft().transport.abort()
        while self._idle:
            connection = self._idle.pop()
            if connection.reusable:
                return connection
            connection.transport.abort()
        return None

    def _release(self, connection: Connection) -> None:
        if connection.reusable:
            connection.idle_since = time.monotonic()
            self._idle.append(connection)
        else:
            connection.transport.abort()

    async def _connect(self) -> Connection:
        loop = asyncio.get_running_loop()
        try:
            if not (self._gateway and self._tls):
                _, connection = await loop.create_connection(Connection, self._host, self._port, ssl=self._tls)
                return connection
            transport, connection = await loop.create_connection(
                Connection, self._gateway.hostname or "", self._gateway.port or 80
            )
            try:
                await self._tunnel(connection, self._gateway.username, self._gateway.password)
                secured = await loop.start_tls(transport, connection, self._tls, server_hostname=self._host)
            except BaseException:
                transport.abort()
                raise
            connection.transport = cast(asyncio.Transport, secured)
            return connection
        except OSError as error:
            raise BadUpstream(
                f"cannot reach the upstream ({error.strerror or error}); check that it is up, and its URL"
            ) from None

    async def _tunnel(self, connection: Connection, user: str | None, password: str | None) -> None:
        """Through the proxy that HTTPS_PROXY names."""
        target = f"{self._host}:{self._port}"
        login = ""
        if user:
            credentials = unquote(f"{user}:{password or ''}")
            login = f"proxy-authorization: Basic {b64encode(credentials.encode()).decode()}\r\n"
        request = f"CONNECT {target} HTTP/1.1\r\nhost: {target}\r\n{login}\r\n".encode()
        reply = await connection.exchange(request, lambda _: None, tunnel=True)
        if reply.status != 200:
            raise BadUpstream(f"the proxy answered {reply.status} for the upstream; check HTTPS_PROXY and NO_PROXY")


def _gateway_to(host: str) -> SplitResult | None:
    """The proxy that HTTPS_PROXY names, unless NO_PROXY exempts the host."""
    if proxy_bypass(host):
        return None
    address = getproxies().get("https")
    if not address:
        return None
    return urlsplit(address if "://" in address else f"http://{address}")


def read_reply(body: bytes) -> Json:
    """The body of a 200 to a decision."""
    try:
        response = None if nests_deeper(body, _DEEPEST_REPLY) else loads(body)
    except ValueError:
        response = None
    if not isinstance(response, dict) or not isinstance(response.get("answers"), dict):
        raise Unreadable("the upstream answered 200 without a JSON object of `answers`; check that its URL is right")
    return response
