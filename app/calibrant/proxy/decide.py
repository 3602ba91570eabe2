"""One decision: read, forward, calibrate, log, answer."""

import asyncio
import random
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter
from typing import get_args

from calibrant.calibration.apply import Outcome, calibrate, stamp, texts_to_embed
from calibrant.calibration.trust import Embedding, embed_all
from calibrant.embedding import OnnxEmbedder
from calibrant.errors import BadUpstream, UpstreamTimeout
from calibrant.proxy.active import ActiveCalibration
from calibrant.proxy.upstream import Reply, Unreadable, Upstream, read_reply
from calibrant.settings import Settings
from calibrant.store.log import DecisionLog
from calibrant.store.records import Decision, Entry, new_id
from calibrant.telemetry import Metrics
from calibrant.wire.jsontext import dumps
from calibrant.wire.request import DecisionRequest, state_length
from calibrant.wire.served import Note

_OF_ONE_HOP = (
    *("connection", "keep-alive", "proxy-authorization", "proxy-authenticate", "proxy-connection", "te", "trailer"),
    *("transfer-encoding", "upgrade", "content-length", "content-encoding", "content-md5", "content-digest", "digest"),
)
_OURS = ("calibrant-coverage", "calibrant-max-error", "calibrant-trust", "calibrant-reference", "calibrant-language")
_NOT_FORWARDED = frozenset((*_OF_ONE_HOP, *_OURS, "host", "accept-encoding", "expect", "cookie"))
# Without `location`, a redirect cannot lead a client around Calibrant unnoticed.
_NOT_RETURNED = frozenset(
    (*_OF_ONE_HOP, "date", "server", "etag", "set-cookie", "location", "alt-svc", "calibrant-decision-id")
)


class Proxy:
    def __init__(
        self,
        settings: Settings,
        active: ActiveCalibration,
        log: DecisionLog,
        metrics: Metrics,
        embedder: OnnxEmbedder | None,
    ) -> None:
        self.upstream = Upstream(settings)
        self._settings, self._active, self._log, self._metrics = settings, active, log, metrics
        self._embedder, self._embedding_thread = embedder, ThreadPoolExecutor(1, "embed")
        for reason in get_args(Note):
            metrics.unguaranteed(reason)

    async def forward(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes, hold: Callable[[int], None]
    ) -> Reply:
        """Pass a request on, and return the reply with the headers that the caller should see."""
        passed = [header for header in headers.items() if header[0] not in _NOT_FORWARDED]
        start = perf_counter()
        try:
            status, returned, content = await self.upstream.send(method, target, passed, body, hold)
        except (BadUpstream, UpstreamTimeout) as error:
            kind = {Unreadable: "unreadable", UpstreamTimeout: "timeout"}.get(type(error), "unreachable")
            self._metrics.upstream_errors(kind).inc()
            raise
        self._metrics.upstream.observe(perf_counter() - start)
        if status == 429 or status >= 500:
            self._metrics.upstream_errors("rate_limited" if status == 429 else "server_error").inc()
        return Reply(status, [header for header in returned if header[0] not in _NOT_RETURNED], content)

    async def answer(self, request: DecisionRequest, reply: Reply) -> Reply:
        """Calibrate and log the upstream's 200."""
        try:
            response = read_reply(reply.body)
        except Unreadable:
            self._metrics.upstream_errors("unreadable").inc()
            raise
        settings, (activation, calibration) = self._settings, self._active.now
        embeddings: dict[str, Embedding] = {}
        if self._embedder and (texts := texts_to_embed(calibration, request.fields, request.asks, self._embedder.name)):
            loop = asyncio.get_running_loop()
            embeddings = await loop.run_in_executor(self._embedding_thread, embed_all, self._embedder, texts)
        length = state_length(request.fields.get("state"))
        outcome = calibrate(
            *(calibration, request.fields, response, request.language, request.asks, embeddings, length),
            keep_activations=settings.log_activations,
        )
        decision = Decision(
            *new_id(),
            outcome.model,
            request.language,
            activation.calibration_id,
            request.reference,
            random.random() < settings.audit_rate,
            len(outcome.questions),
            length,
            dumps(list(map(tuple, outcome.answers))).decode(),
            dumps(request.fields.get("state")).decode() if settings.log_state else None,
        )
        logged = await self._log.write(Entry(decision, outcome.questions))
        known_as = decision.id if logged else None
        stamp(response, outcome, request.language, known_as, activation.calibration_id, audit=logged and decision.audit)
        self._count(outcome)
        headers = [header for header in reply.headers if header[0] != "content-type"]
        headers.append(("content-type", "application/json"))
        if logged:
            headers.append(("calibrant-decision-id", decision.id))
        return Reply(200, headers, dumps(response))

    def _count(self, outcome: Outcome) -> None:
        metrics = self._metrics
        metrics.decisions.inc()
        metrics.answers.inc(len(outcome.answers))
        for served in outcome.answers:
            if served.members:
                metrics.set_size.observe(len(served.members))
            if served.group is None:
                metrics.fallbacks(served.note).inc()
        for reason in outcome.unguaranteed:
            metrics.unguaranteed(reason).inc()
