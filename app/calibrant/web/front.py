"""The proxied routes as plain ASGI, ahead of FastAPI, whose routing and validation a decision does not need."""

import asyncio
from time import perf_counter

from starlette.types import ASGIApp, Receive, Scope, Send

from calibrant.errors import CalibrantError
from calibrant.proxy.request import DecisionRequest, read_request
from calibrant.runtime import Runtime
from calibrant.timers import Timers
from calibrant.upstream.client import MODELS_PATH
from calibrant.upstream.reply import Reply
from calibrant.web.auth import Guard
from calibrant.web.body import Admission, InFlight
from calibrant.web.errors import reply_for
from calibrant.web.hangups import WATCH_AFTER_SECONDS, HangUpWatch
from calibrant.wire.dialects import DIALECTS, Dialect
from calibrant.wire.encodings import SMALL_BODY, large_bodies

_DIALECTS = {dialect.route: dialect for dialect in DIALECTS}
_ROUTES = {("POST", dialect.path): dialect.route for dialect in DIALECTS} | {("GET", MODELS_PATH): "models"}


class Front:
    def __init__(self, runtime: Runtime, guard: Guard, in_flight: InFlight, rest: ASGIApp) -> None:
        self._runtime = runtime
        self._guard = guard
        self._in_flight = in_flight
        self._rest = rest
        self._slow_calls = Timers(WATCH_AFTER_SECONDS, HangUpWatch.begin)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            # A host that sends no lifespan events must still follow activations and replay the spool.
            self._runtime.start()
        route = _ROUTES.get((scope.get("method", ""), scope.get("path", "")))
        if route is None:
            await self._rest(scope, receive, send)
            return
        try:
            with Admission(self._in_flight) as admission:
                status, headers, body = await self._proxy(_DIALECTS.get(route), scope, receive, admission)
        except CalibrantError as error:
            status, headers, body = reply_for(error, scope["path"])
        self._runtime.metrics.requests(route, status).inc()
        encoded = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
        encoded.append((b"content-length", b"%d" % len(body)))
        await send({"type": "http.response.start", "status": status, "headers": encoded})
        await send({"type": "http.response.body", "body": body})

    async def _proxy(self, dialect: Dialect | None, scope: Scope, receive: Receive, admission: Admission) -> Reply:
        runtime = self._runtime
        target = scope["path"]
        listed = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in scope["headers"]]
        headers = dict(listed)
        self._guard.check_caller(headers)
        if query := scope["query_string"]:
            target += "?" + query.decode("latin-1")
        if dialect is None:
            with HangUpWatch(receive, self._slow_calls):
                return await runtime.forwarder.forward("GET", target, listed, b"", admission.hold)
        body = await admission.read(receive, headers, "max_request_bytes")
        start = perf_counter()
        request = await self._read(dialect, body, headers, admission)
        del body
        if not request.multipart and headers.get("content-type") != "application/json":
            listed = [header for header in listed if header[0] != "content-type"]
            listed.append(("content-type", "application/json"))
        sent = perf_counter()
        with HangUpWatch(receive, self._slow_calls):
            reply = await runtime.forwarder.forward("POST", target, listed, request.body, admission.hold)
        if reply.status == 200:
            answered = perf_counter()
            admission.hold_parsed(reply.body)
            reply = await runtime.finisher.finish(request, reply)
            runtime.metrics.overhead.observe(sent - start + perf_counter() - answered)
        return reply

    async def _read(
        self, dialect: Dialect, body: bytes, headers: dict[str, str], admission: Admission
    ) -> DecisionRequest:
        admission.hold_parsed(body)
        arguments = dialect, body, headers, self._runtime.settings, self._guard.fingerprint_secret
        if len(body) <= SMALL_BODY:
            return read_request(*arguments)
        return await asyncio.get_running_loop().run_in_executor(large_bodies, read_request, *arguments)
