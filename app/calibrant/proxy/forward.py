"""Pass a request to the upstream, and its reply back."""

import time
from collections.abc import Callable

from calibrant.errors import BadUpstream, UpstreamTimeout
from calibrant.proxy.request import OUR_HEADERS
from calibrant.settings import UpstreamSettings
from calibrant.telemetry import Metrics
from calibrant.upstream.client import Upstream
from calibrant.upstream.reply import Headers, Reply, Unreadable

DECISION_ID_HEADER = "calibrant-decision-id"

_OF_ONE_HOP = {
    "connection",
    "keep-alive",
    "proxy-authorization",
    "proxy-authenticate",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
}
# The body is decoded and rewritten on its way, so these would no longer be true of it.
_OF_THE_BODY = {"content-length", "content-encoding", "content-md5", "content-digest", "digest"}
_NOT_FORWARDED = _OF_ONE_HOP | _OF_THE_BODY | {"host", "accept-encoding", "expect", "cookie", *OUR_HEADERS}
# Without `location`, a redirect cannot lead a client around Calibrant unnoticed.
_OF_THE_UPSTREAM = {"date", "server", "etag", "set-cookie", "location", "alt-svc"}
_NOT_RETURNED = _OF_ONE_HOP | _OF_THE_BODY | _OF_THE_UPSTREAM | {DECISION_ID_HEADER}
# Revoked, unfunded or not allowed.
_KEY_REFUSED = (401, 402, 403)
_ERROR_KINDS = {Unreadable: "unreadable", UpstreamTimeout: "timeout"}


class Forwarder:
    def __init__(self, settings: UpstreamSettings, metrics: Metrics) -> None:
        self._upstream = Upstream(settings)
        self._metrics = metrics

    async def forward(
        self, method: str, target: str, headers: Headers, body: bytes, hold: Callable[[int], None]
    ) -> Reply:
        """The upstream's reply, with the headers that the caller should see."""
        passed = _passing(headers, _NOT_FORWARDED)
        start = time.perf_counter()
        try:
            status, returned, content = await self._upstream.send(method, target, passed, body, hold)
        except (BadUpstream, UpstreamTimeout) as error:
            self._metrics.upstream_errors(_ERROR_KINDS.get(type(error), "unreachable")).inc()
            raise
        self._metrics.upstream.observe(time.perf_counter() - start)
        if status == 429:
            self._metrics.upstream_errors("rate_limited").inc()
        elif status in _KEY_REFUSED:
            self._metrics.upstream_errors("key_refused").inc()
        elif status >= 500:
            self._metrics.upstream_errors("server_error").inc()
        return Reply(status, _passing(returned, _NOT_RETURNED), content)

    async def close(self) -> None:
        await self._upstream.close()


def _passing(headers: Headers, stopped: set[str]) -> Headers:
    """A header that `Connection` names is for one hop too."""
    for name, value in headers:
        if name == "connection" and value != "keep-alive":
            stopped = stopped | {token.strip() for token in value.lower().split(",")}
    return [header for header in headers if header[0] not in stopped]
