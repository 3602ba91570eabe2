"""Uvicorn's HTTP protocol, with bounds on callers that send or read slowly. A prompt request sets no timer."""

import asyncio
from functools import cache
from typing import cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from calibrant.errors import CalibrantError, TooLarge, TooSlow
from calibrant.settings import Limits
from calibrant.web.errors import reply_for
from calibrant.web.transport import PairedWrites

_MOST_HEADER_BYTES = 64 * 1024
# A body earns more time for as long as it arrives this fast.
_BYTES_A_SECOND = 100_000


@cache
def _read_timeout() -> float:
    return Limits().read_timeout


class BoundedProtocol(HttpToolsProtocol):
    _deadline: asyncio.TimerHandle | None = None
    _in_headers = True
    _unfinished = True
    _received = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, PairedWrites(transport, self.loop))
        self.app_state["server"] = self.server_state  # So that /readyz can tell that a stop has begun.
        self._deadline = self.loop.call_later(_read_timeout(), self._too_slow)

    def connection_lost(self, exc: Exception | None) -> None:
        self._disarm()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unfinished = True
        self._received += len(data)
        super().data_received(data)
        if self._in_headers and self._received > _MOST_HEADER_BYTES:
            self._refuse(TooLarge(f"the headers are past the limit of {_MOST_HEADER_BYTES} bytes; send fewer"))
        elif self._unfinished and not self._deadline:
            self._deadline = self.loop.call_later(_read_timeout(), self._too_slow)

    def on_message_begin(self) -> None:
        self._unfinished = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._in_headers = False
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._in_headers = True
        self._unfinished = False
        self._received = 0
        self._disarm()
        super().on_message_complete()

    def timeout_keep_alive_handler(self) -> None:
        """Closing would wait for ever on a caller that does not read its reply."""
        if self.transport.get_write_buffer_size():
            self.transport.abort()
        else:
            self.transport.close()

    def _too_slow(self) -> None:
        earned_seconds = self._received / _BYTES_A_SECOND
        self._received = 0
        if earned_seconds >= 1:
            self._deadline = self.loop.call_later(earned_seconds, self._too_slow)
        else:
            self._refuse(
                TooSlow(f"the request did not arrive within {_read_timeout():g} s (read_timeout); send it faster")
            )

    def _refuse(self, error: CalibrantError) -> None:
        # An error must not be written into the middle of another reply.
        if self.cycle is None:
            may_reply = True
        elif self._in_headers:  # The cycle is still the previous request's.
            may_reply = self.cycle.response_complete
        else:
            may_reply = not self.cycle.response_started
        if may_reply and not self.transport.is_closing():
            status, _, body = reply_for(error)
            head = b"HTTP/1.1 %d \r\ncontent-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n\r\n"
            self.transport.write(head % (status, len(body)) + body)
        self.transport.close()

    def _disarm(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None
