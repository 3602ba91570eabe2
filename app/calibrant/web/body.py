"""Read request bodies within the limits on size and on what is in flight."""

from collections.abc import Mapping

from starlette.types import Receive

from calibrant.errors import CalibrantError, Invalid, Overloaded, TooLarge, UnsupportedEncoding
from calibrant.settings import Limits
from calibrant.wire.encodings import ENCODINGS, decompress_aside
from calibrant.wire.sizes import parsed_size

# What a request may take beside its bodies without being charged. The limit on requests in flight bounds the sum.
_UNCHARGED_BYTES = 32 << 10
_UNCHARGED_TEXT = 2048


class HungUp(CalibrantError):
    """The caller left. Nobody reads this status but the metrics."""

    status = 499


class InFlight:
    """What one worker is holding."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.requests = 0
        self.bytes = 0


class Admission:
    """One request's share of what is in flight, given back on exit."""

    __slots__ = ("_bytes", "_worker")

    def __init__(self, worker: InFlight) -> None:
        self._worker = worker
        self._bytes = 0

    def __enter__(self) -> "Admission":
        limit = self._worker.limits.max_requests_in_flight
        if self._worker.requests >= limit:
            raise Overloaded(f"at the limit of {limit} requests in flight (max_requests_in_flight); retry shortly")
        self._worker.requests += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._worker.requests -= 1
        self._worker.bytes -= self._bytes

    def hold(self, size: int) -> None:
        limit = self._worker.limits.max_bytes_in_flight
        if self._worker.bytes + size > limit:
            raise Overloaded(f"at the limit of {limit} bytes in flight (max_bytes_in_flight); retry shortly")
        self._worker.bytes += size
        self._bytes += size

    def hold_parsed(self, text: bytes) -> None:
        """Room for its values, and for one more copy on its way out."""
        if len(text) > _UNCHARGED_TEXT:
            self.hold_working_room(parsed_size(text) + len(text))

    def hold_working_room(self, size: int) -> None:
        """Capped, so that whatever is within the other limits is served when it comes alone."""
        if size > _UNCHARGED_BYTES:
            most_for_one = self._worker.limits.max_bytes_in_flight * 3 // 4
            self.hold(max(min(size, most_for_one - self._bytes), 0))

    async def read(self, receive: Receive, headers: Mapping[str, str], setting: str) -> bytes:
        """The body, decompressed. `setting` names the limit on its size."""
        limit: int = getattr(self._worker.limits, setting)
        declared = int(headers.get("content-length", 0))
        received = 0
        parts = []
        more_to_come = True
        while more_to_come and declared <= limit and received <= limit:
            message = await receive()
            if message["type"] != "http.request":
                raise HungUp("the caller hung up")
            part = message.get("body", b"")
            parts.append(part)
            received += len(part)
            more_to_come = message.get("more_body", False)
            self.hold(len(part))
        body = b"".join(parts)
        parts.clear()
        encoding = headers.get("content-encoding", "identity").lower()
        if encoding != "identity" and not more_to_come:
            body = await _decompress(body, encoding, limit)
            # A body past the limit is refused below as too large, not here as an overload.
            self.hold(len(body) if len(body) <= limit else 0)
        if max(declared, received, len(body)) > limit:
            raise TooLarge(f"the body is past the limit of {limit} bytes ({setting}); send less at a time")
        return body


async def _decompress(body: bytes, encoding: str, limit: int) -> bytes:
    if encoding not in ENCODINGS:
        raise UnsupportedEncoding("the Content-Encoding is not supported; use zstd, gzip or none")
    try:
        return await decompress_aside(body, encoding, limit)
    except ValueError as error:
        raise Invalid.at(("body",), f"{error}; compress it again or send it plain") from None
