"""Connections to the upstream. aiohttp dials, tunnels, keeps, writes and parses them.

Its session is left out: cookies, redirects and a task for each body would cost a third of all that a decision takes.
"""

import asyncio
import ssl
import time
from typing import NamedTuple
from urllib.request import getproxies, proxy_bypass
from weakref import WeakSet

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from aiohttp.http import RawResponseMessage, StreamWriter
from multidict import CIMultiDict
from yarl import URL

_IDLE_SECONDS = 30
# A connection that the upstream dropped as idle is seen to close this soon. Later, it has held the request.
_CROSSING_SECONDS = 0.1
_LONGEST_HEADER = 64 << 10
_UNLIMITED = aiohttp.ClientTimeout()


class Answering(NamedTuple):
    """A reply whose body is still to be read. Then its connection must be released, or else closed."""

    connection: Connection
    head: RawResponseMessage
    content: aiohttp.StreamReader


class Pool:
    """Made and used in one event loop."""

    def __init__(self, url: URL) -> None:
        self._loop = asyncio.get_running_loop()
        is_secure = url.scheme == "https"
        tls = ssl.create_default_context() if is_secure else True
        self._kept = aiohttp.TCPConnector(limit=0, ssl=tls, keepalive_timeout=_IDLE_SECONDS)
        self._fresh = aiohttp.TCPConnector(limit=0, ssl=tls, force_close=True)
        proxy = _proxy_to(url.host or "") if is_secure else None
        self._destination = aiohttp.ClientRequest("POST", url, loop=self._loop, proxy=proxy)
        self._used: WeakSet[ResponseHandler | None] = WeakSet()

    async def close(self) -> None:
        await self._kept.close()
        await self._fresh.close()

    async def ask(self, request_line: str, headers: CIMultiDict[str], body: bytes) -> Answering:
        """Once more only if it met a kept connection that the upstream was closing."""
        connection = await self._kept.connect(self._destination, [], _UNLIMITED)
        is_reused = connection.protocol in self._used
        if not is_reused:
            self._used.add(connection.protocol)
        start = time.monotonic()
        try:
            return await self._exchange(connection, request_line, headers, body)
        except aiohttp.ClientConnectionError as error:
            # Its message is then the headers so far.
            has_begun = isinstance(error, aiohttp.ServerDisconnectedError) and not isinstance(error.message, str)
            if has_begun or not is_reused or time.monotonic() - start > _CROSSING_SECONDS:
                raise
        connection = await self._fresh.connect(self._destination, [], _UNLIMITED)
        return await self._exchange(connection, request_line, headers, body)

    async def _exchange(
        self, connection: Connection, request_line: str, headers: CIMultiDict[str], body: bytes
    ) -> Answering:
        protocol = connection.protocol
        assert protocol is not None
        try:
            protocol.set_response_params(read_until_eof=True, auto_decompress=False, max_field_size=_LONGEST_HEADER)
            writer = StreamWriter(protocol, self._loop)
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
