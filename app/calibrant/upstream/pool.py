"""Connections to the upstream. aiohttp dials, tunnels, writes and parses them.

Its session is left out. That costs a quarter of all that a decision takes, and cannot say whether a connection that
failed was a kept one.
"""

import asyncio
import ssl
import time
from collections import deque
from typing import NamedTuple
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp.connector import Connection
from aiohttp.http import RawResponseMessage, StreamWriter
from multidict import CIMultiDict
from yarl import URL

_IDLE_SECONDS = 30
# A connection that the upstream dropped as idle is seen to close this soon, and as long again as it takes to
# reach the upstream. Later, it has held the request.
_CROSSING_SECONDS = 0.05
_FARTHEST_SECONDS = 0.2
_MOST_HEADERS = 256
_LONGEST_HEADER = 64 << 10
_UNLIMITED = aiohttp.ClientTimeout()


class Answering(NamedTuple):
    """A reply whose body is still to be read. Then its connection must be kept, or else aborted."""

    connection: Connection
    head: RawResponseMessage
    content: aiohttp.StreamReader

    async def next_part(self) -> bytes:
        if self.content.is_eof():
            return self.content.read_nowait()
        # After a malformed chunk aiohttp closes the connection, and leaves the body's reader waiting.
        closed = self.connection.protocol.closed if self.connection.protocol is not None else None
        if closed is None:
            raise aiohttp.ClientPayloadError
        closed.remove_done_callback(_overlook_error)
        closed.add_done_callback(_overlook_error)
        closed.add_done_callback(self._stop_waiting)
        try:
            return await self.content.readany()
        finally:
            closed.remove_done_callback(self._stop_waiting)

    def _stop_waiting(self, _: object) -> None:
        if not self.content.is_eof():
            self.content.set_exception(aiohttp.ClientPayloadError())


class _Idle(NamedTuple):
    connection: Connection
    since: float


class Pool:
    """Made and used in one event loop."""

    def __init__(self, url: URL) -> None:
        self.loop = asyncio.get_running_loop()
        is_secure = url.scheme == "https"
        tls = ssl.create_default_context() if is_secure else True
        self._connector = aiohttp.TCPConnector(limit=0, ssl=tls)
        proxy = _proxy_to(url.host or "") if is_secure else None
        self._destination = aiohttp.ClientRequest("POST", url, loop=self.loop, proxy=proxy)
        # The quickest dial so far.
        self._distance_seconds = _FARTHEST_SECONDS
        # The longest idle on the left.
        self._idle: deque[_Idle] = deque()

    async def close(self) -> None:
        while self._idle:
            abort(self._idle.pop().connection)
        await self._connector.close()

    async def ask(self, request_line: str, headers: CIMultiDict[str], body: bytes) -> Answering:
        """Once more only if it met a kept connection that the upstream was closing."""
        start = time.monotonic()
        if kept := self._take_idle(start):
            try:
                return await self._exchange(kept, request_line, headers, body)
            except aiohttp.ClientConnectionError as error:
                # Its message is then the headers so far.
                has_begun = isinstance(error, aiohttp.ServerDisconnectedError) and not isinstance(error.message, str)
                if has_begun or time.monotonic() - start > _CROSSING_SECONDS + self._distance_seconds:
                    raise
        connection = await self._dial()
        return await self._exchange(connection, request_line, headers, body)

    def keep(self, connection: Connection) -> None:
        if _is_reusable(connection):
            self._idle.append(_Idle(connection, time.monotonic()))
        else:
            abort(connection)

    async def _dial(self) -> Connection:
        start = time.monotonic()
        connection = await self._connector.connect(self._destination, [], _UNLIMITED)
        self._distance_seconds = min(self._distance_seconds, time.monotonic() - start)
        return connection

    def _take_idle(self, now: float) -> Connection | None:
        while self._idle and now - self._idle[0].since > _IDLE_SECONDS:
            abort(self._idle.popleft().connection)
        while self._idle:
            connection = self._idle.pop().connection
            if _is_reusable(connection):
                return connection
            abort(connection)
        return None

    async def _exchange(
        self, connection: Connection, request_line: str, headers: CIMultiDict[str], body: bytes
    ) -> Answering:
        protocol = connection.protocol
        assert protocol is not None
        try:
            protocol.set_response_params(
                read_until_eof=True, auto_decompress=False, max_field_size=_LONGEST_HEADER, max_headers=_MOST_HEADERS
            )
            writer = StreamWriter(protocol, self.loop)
            await writer.write_headers(request_line, headers)
            # Not waiting for it to drain, since the upstream may answer before it has read it all.
            await writer.write(body, drain=False)
            writer.send_headers()
            head, content = await protocol.read()
            while head.code < 200:  # Interim, and the real reply follows it.
                head, content = await protocol.read()
        except BaseException:
            abort(connection)
            raise
        return Answering(connection, head, content)


def _overlook_error(closed: asyncio.Future[None]) -> None:
    """Or asyncio would log it."""
    if not closed.cancelled():
        closed.exception()


def _is_reusable(connection: Connection) -> bool:
    """Not if the upstream has said more than its reply, which would be taken for the next one's."""
    protocol = connection.protocol
    transport = connection.transport
    if protocol is None or transport is None:
        return False
    return not (protocol.should_close or transport.is_closing() or transport.get_write_buffer_size())


def abort(connection: Connection) -> None:
    """Closing alone would wait until an upstream that does not read has taken the rest of the request."""
    if connection.transport:
        connection.transport.abort()
    connection.close()


def _proxy_to(host: str) -> URL | None:
    """The proxy that HTTPS_PROXY names, unless NO_PROXY exempts the host."""
    address = None if proxy_bypass(host) else getproxies().get("https")
    if not address:
        return None
    return URL(address if "://" in address else f"http://{address}")
