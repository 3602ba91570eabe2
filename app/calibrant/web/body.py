"""Read request bodies within the limits on size and on what is in flight."""

from collections.abc import Mapping

from starlette.types import Receive

from calibrant.errors import CalibrantError, Invalid, Overloaded, TooLarge, UnsupportedEncoding
from calibrant.settings import Limits
from calibrant.wire.encodings import ENCODINGS, decompress


class HungUp(CalibrantError):
    """The caller left. Nobody reads this status but the metrics."""

    status = 499


class InFlight:
    """What one worker is holding."""

    def __init__(self, limits: Limits) -> None:
        self.limits, self.requests, self.bytes = limits, 0, 0


class Admission:
    """One request's share of what is in flight, given back on exit."""

    __slots__ = ("_bytes", "_worker")

    def __init__(self, worker: InFlight) -> None:
        self._worker, self._bytes = worker, 0

    def __enter__(self) -> "Admission":
        if self._worker.requests >= (limit := self._worker.limits.max_requests_in_flight):
            raise Overloaded(f"at the limit of {limit} requests in flight (max_requests_in_flight); retry shortly")
        self._worker.requests += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._worker.requests -= 1
        self._worker.bytes -= self._bytes

    def hold(self, size: int) -> None:
        if self._worker.bytes + size > (limit := self._worker.limits.max_bytes_in_flight):
            raise Overloaded(f"at the limit of {limit} bytes in flight (max_bytes_in_flight); retry shortly")
        self._worker.bytes += size
        self._bytes += size

    async def read(self, receive: Receive, headers: Mapping[str, str], setting: str) -> bytes:
        """The body, decompressed. `setting` names the limit on its size."""
        limit: int = getattr(self._worker.limits, setting)
        size, parts, more = 0, [], True
        declared = int(headers.get("content-length", 0))
        while more and declared <= limit and size <= limit:
            message = await receive()
            if message["type"] != "http.request":
                raise HungUp("the caller hung up")
            parts.append(part := message.get("body", b""))
            size, more = size + len(part), message.get("more_body", False)
            self.hold(len(part))
        body = b"".join(parts)
        if not more and (encoding := headers.get("content-encoding", "identity").lower()) != "identity":
            body = _decompress(body, encoding, limit)
            self.hold(len(body) if len(body) <= limit else 0)
        if max(declared, size, len(body)) > limit:
            raise TooLarge(f"the body is past the limit of {limit} bytes ({setting}); send less at a time")
        return body


def _decompress(body: bytes, encoding: str, limit: int) -> bytes:
    if encoding not in ENCODINGS:
        raise UnsupportedEncoding("the Content-Encoding is not supported; use zstd, gzip or none")
    try:
        return decompress(body, encoding, limit)
    except ValueError as error:
        raise Invalid.at(("body",), f"{error}; compress it again or send it plain") from None
