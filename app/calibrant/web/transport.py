"""Control over what a connection reads and writes."""

import asyncio
from typing import Any

from uvicorn.protocols.http.flow_control import FlowControl


class PairedWrites:
    """A transport that holds a write for the next one, or until the event loop's next turn.

    Uvicorn writes a reply's headers and body apart, which costs a system call and a packet.
    """

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport = transport
        self._loop = loop
        self._held = b""
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if self._held:
            self._transport.writelines((self._held, data))
            self._held = b""
        else:
            self._held = data
            self._loop.call_soon(self._flush)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def _flush(self) -> None:
        if self._held and not self.is_closing():
            self._transport.write(self._held)
        self._held = b""


class GatedFlow(FlowControl):
    """Uvicorn resumes reading whenever the application listens, however much is already waiting to be parsed."""

    _is_shut = False

    def set_gate(self, *, is_shut: bool) -> None:
        was_shut = self._is_shut
        self._is_shut = is_shut
        if is_shut:
            self.pause_reading()
        elif was_shut:
            self.resume_reading()

    def resume_reading(self) -> None:
        if not self._is_shut:
            super().resume_reading()


class UnreadReplies:
    """A worker's replies that wait for their callers. Past the limit, the callers that have waited longest go."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._sizes: dict[asyncio.Transport, int] = {}
        self._total = 0

    def add(self, transport: asyncio.Transport, size: int) -> None:
        while self._sizes and self._total + size > self._limit:
            oldest = next(iter(self._sizes))
            self.remove(oldest)
            oldest.abort()
        self._sizes[transport] = size
        self._total += size

    def remove(self, transport: asyncio.Transport) -> None:
        self._total -= self._sizes.pop(transport, 0)
