"""One HTTP/1.1 connection to the upstream, parsed by httptools.

The ready-made clients each fail the proxy somewhere: the fast ones cannot abort a request or say whether a connection
was reused, and the others cost as much as all the rest of a decision.
"""

import asyncio
from collections.abc import Callable
from typing import NamedTuple, cast

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from calibrant.errors import BadUpstream, CalibrantError

Headers = list[tuple[str, str]]


class Reply(NamedTuple):
    """Header names are in lower case, and values in Latin-1, which keeps every byte."""

    status: int
    headers: Headers
    body: bytes


class Unreadable(BadUpstream):
    """The upstream answered, with something that cannot be used."""


class Unanswered(BadUpstream):
    """The connection closed before the first byte of a reply."""


class Connection(asyncio.Protocol):
    transport: asyncio.Transport
    _reply: asyncio.Future[Reply] | None = None
    reusable = False
    idle_since = 0.0

    def exchange(
        self, request: bytes, arrived: Callable[[int], None], *, tunnel: bool = False
    ) -> asyncio.Future[Reply]:
        """`arrived` is told the size of each piece of the reply, and may refuse it. A `tunnel`'s reply has no body."""
        self._parser = HttpResponseParser(self)
        self._arrived = arrived
        self._tunnel = tunnel
        self._headers: Headers = []
        self._parts: list[bytes] = []
        self._begun = False
        self._ends_at_close = False
        self.reusable = False
        self._reply = asyncio.get_running_loop().create_future()
        self.transport.write(request)
        return self._reply

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._begun = True
        try:
            if self._reply is None:
                raise Unreadable("the upstream spoke unasked")
            self._arrived(len(data))
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade):
            self._fail(Unreadable("the upstream's reply is not HTTP; check its URL, and whether it wants https"))
        except CalibrantError as error:
            self._fail(error)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._reply and self._ends_at_close and exc is None:
            self.on_message_complete()
        elif self._reply:
            kind = Unreadable if self._begun else Unanswered
            self._fail(kind("the upstream closed the connection before it had answered; try again"))
        self.reusable = False

    def on_message_begin(self) -> None:
        # A second reply to one request must never be taken for the next one's.
        self.reusable = False

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.append((name.decode("latin-1").lower(), value.decode("latin-1").strip(" \t")))

    def on_headers_complete(self) -> None:
        self._ends_at_close = not any(name in ("content-length", "transfer-encoding") for name, _ in self._headers)
        if self._tunnel:
            self.on_message_complete()

    def on_body(self, part: bytes) -> None:
        self._parts.append(part)

    def on_message_complete(self) -> None:
        reply = Reply(self._parser.get_status_code(), self._headers, b"".join(self._parts))
        self._headers = []
        self._parts = []
        self._ends_at_close = False
        if reply.status > 599:
            self._fail(Unreadable(f"the upstream answered with status {reply.status}, which HTTP does not have"))
        elif reply.status >= 200 and self._reply:  # A 1xx is interim, and the real reply follows it.
            waiting = self._reply
            self._reply = None
            self.reusable = self._parser.should_keep_alive() and not self.transport.get_write_buffer_size()
            if not waiting.done():
                waiting.set_result(reply)

    def _fail(self, error: CalibrantError) -> None:
        if self._reply and not self._reply.done():
            self._reply.set_exception(error)
        self._reply = None
        self._parts = []
        self.reusable = False
        self.transport.abort()
