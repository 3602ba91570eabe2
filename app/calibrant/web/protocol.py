"""Uvicorn's HTTP protocol, with bounds on callers that send or read slowly, or too much at once.

The parser is given one request at a time, and the next only once that one is answered. A prompt request sets no timer.
"""

import asyncio
from functools import cache
from typing import cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from calibrant.errors import CalibrantError, TooLarge, TooSlow
from calibrant.settings import Limits
from calibrant.timers import Timers
from calibrant.web.errors import reply_for
from calibrant.web.transport import GatedFlow, PairedWrites, UnreadReplies

_MOST_HEADER_BYTES = 64 * 1024
# A body or a reply earns more time for as long as it moves this fast.
_BYTES_A_SECOND = 100_000
_END_OF_HEADERS = b"\r\n\r\n"
_END_OF_CHUNKS = b"0\r\n\r\n"
# Where a body's end is not known, it is parsed in pieces of this size, which bounds what of the next can be in one.
_PIECE_BYTES = 4096


@cache
def _limits() -> Limits:
    return Limits()


@cache
def _unread_replies() -> UnreadReplies:
    return UnreadReplies(_limits().max_bytes_in_flight // 2)


@cache
def _idle_timers(seconds: float) -> "Timers[BoundedProtocol]":
    return Timers(seconds, BoundedProtocol.timeout_keep_alive_handler)


class BoundedProtocol(HttpToolsProtocol):
    flow: GatedFlow
    _deadline: asyncio.TimerHandle | None = None
    _reading_deadline: asyncio.TimerHandle | None = None
    _in_headers = True
    _in_request = False
    # What has arrived and waits for an earlier request's reply, from `_parsed_to` on.
    _unparsed = b""
    _parsed_to = 0
    # None for a chunked body.
    _body_left: int | None = None
    # Since the last byte of a body: headers, or trailers.
    _header_bytes = 0
    # Since the deadline was last set.
    _received = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.flow = GatedFlow(transport)
        self.transport = cast(asyncio.Transport, PairedWrites(transport, self.loop))
        self.app_state["server"] = self.server_state  # So that /readyz can tell that a stop has begun.
        self._deadline = self.loop.call_later(_limits().read_timeout, self._too_slow)

    def connection_lost(self, exc: Exception | None) -> None:
        self._disarm()
        self._unset_keepalive_if_required()
        self._stop_waiting_for_reader()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        self._unparsed = self._unparsed[self._parsed_to :] + data
        self._parsed_to = 0
        self._parse()

    def on_response_complete(self) -> None:
        if self.pipeline or self.transport.is_closing():
            super().on_response_complete()
        else:
            # As uvicorn does, with a cheaper timer.
            self.flow.resume_reading()
            _idle_timers(self.timeout_keep_alive).start(self)
        if self._unparsed or self._in_request:
            self._parse()

    def _unset_keepalive_if_required(self) -> None:
        _idle_timers(self.timeout_keep_alive).stop(self)

    def _parse(self) -> None:
        while self._parsed_to < len(self._unparsed) and not self._awaits_reply() and not self.transport.is_closing():
            piece = self._unparsed[self._parsed_to : self._end_of_piece()]
            self._parsed_to += len(piece)
            self._feed(piece)
        waiting = len(self._unparsed) - self._parsed_to
        if not waiting:
            self._unparsed = b""
            self._parsed_to = 0
        # A little is let in, so that a hang-up is still seen after a stray line end.
        self.flow.set_gate(is_shut=waiting > _PIECE_BYTES)
        if self._in_request and not self._deadline and not self.pipeline:
            self._deadline = self.loop.call_later(_limits().read_timeout, self._too_slow)

    def _awaits_reply(self) -> bool:
        is_unanswered = self.cycle is not None and not self.cycle.response_complete
        return bool(self.pipeline) or (self._in_headers and is_unanswered)

    def _end_of_piece(self) -> int:
        start = self._parsed_to
        if self._body_left and not self._in_headers:
            return start + self._body_left
        ending = _END_OF_HEADERS if self._in_headers else _END_OF_CHUNKS
        found = self._unparsed.find(ending, start, start + _PIECE_BYTES)
        return start + _PIECE_BYTES if found < 0 else found + len(ending)

    def _feed(self, piece: bytes) -> None:
        if self._in_headers or self._body_left is None:
            self._header_bytes += len(piece)
        if self._header_bytes > _MOST_HEADER_BYTES:
            self._refuse(TooLarge(f"the headers are past the limit of {_MOST_HEADER_BYTES} bytes; send fewer"))
            return
        try:
            self.parser.feed_data(piece)
        except httptools.HttpParserError:
            self._refuse(CalibrantError("the request is not valid HTTP/1.1; check the client, and that it uses no TLS"))
        except httptools.HttpParserUpgrade as upgrade:
            self._parsed_to -= len(piece) - upgrade.args[0]
            self._decline_upgrade()

    def _should_upgrade(self) -> bool:
        """So that uvicorn starts nothing for a request whose body the parser is about to skip."""
        return True

    def _decline_upgrade(self) -> None:
        """Parse the headers again without the offer, such as HTTP/2's, and answer in HTTP/1.1."""
        lines = [b"%s: %s" % header for header in self.scope["headers"] if header[0] != b"upgrade"]
        if len(lines) == len(list(self.scope["headers"])):
            self._refuse(CalibrantError("Calibrant is no tunnel; use it as the base URL, not as a proxy"))
            return
        version = self.scope["http_version"].encode()
        request_line = b"%s %s HTTP/%s" % (self.scope["method"].encode(), self.url, version)
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
        self._feed(b"\r\n".join([request_line, *lines]) + _END_OF_HEADERS)

    def on_message_begin(self) -> None:
        self._unset_keepalive_if_required()
        self._in_request = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        length = dict(self.headers).get(b"content-length")
        self._body_left = int(length) if length else None
        self._header_bytes = 0
        self._in_headers = False
        super().on_headers_complete()
        # Trailers would be added to the request's headers.
        self.headers = []

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        if self._body_left:
            self._body_left -= len(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._in_headers = True
        self._in_request = False
        self._header_bytes = 0
        self._received = 0
        self._disarm()
        super().on_message_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        size = self.transport.get_write_buffer_size()
        patience = _limits().read_timeout + size / _BYTES_A_SECOND
        self._reading_deadline = self.loop.call_later(patience, self.transport.abort)
        _unread_replies().add(self.transport, size)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._stop_waiting_for_reader()

    def _stop_waiting_for_reader(self) -> None:
        if self._reading_deadline:
            self._reading_deadline.cancel()
            self._reading_deadline = None
            _unread_replies().remove(self.transport)

    def timeout_keep_alive_handler(self) -> None:
        """Closing would wait for ever on a caller that leaves the end of its reply unread."""
        if self.transport.get_write_buffer_size() and not self._reading_deadline:
            self.transport.abort()
        else:
            self.transport.close()

    def _too_slow(self) -> None:
        earned_seconds = self._received / _BYTES_A_SECOND
        self._received = 0
        if earned_seconds >= 1:
            self._deadline = self.loop.call_later(earned_seconds, self._too_slow)
        else:
            seconds = _limits().read_timeout
            self._refuse(TooSlow(f"the request did not arrive within {seconds:g} s (read_timeout); send it faster"))

    def _refuse(self, error: CalibrantError) -> None:
        # An error must not be written into the middle of another reply.
        if self.cycle is None:
            may_reply = True
        elif self._in_headers:  # The cycle is still the previous request's.
            may_reply = self.cycle.response_complete
        else:
            may_reply = not self.cycle.response_started
        if may_reply and not self.transport.is_closing():
            target = getattr(self, "url", b"").decode("latin-1")
            status, _, body = reply_for(error, target.partition("?")[0])
            head = b"HTTP/1.1 %d \r\ncontent-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n\r\n"
            self.transport.write(head % (status, len(body)) + body)
        self.transport.close()

    def _disarm(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None
