"""One decision: read, forward, calibrate, log, answer."""

import asyncio
import random
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, get_args

from calibrant.calibration.apply import Case, calibrate, texts_to_embed
from calibrant.calibration.trust import Embedding, embed_all
from calibrant.embedding import OnnxEmbedder
from calibrant.errors import BadUpstream, UpstreamTimeout
from calibrant.proxy.active import ActiveCalibration
from calibrant.settings import Settings
from calibrant.store.log import DecisionLog
from calibrant.store.records import Decision, Entry, new_id
from calibrant.telemetry import Metrics
from calibrant.upstream.client import Upstream, read_reply
from calibrant.upstream.connection import Reply, Unreadable
from calibrant.wire.jsontext import dumps
from calibrant.wire.request import DecisionRequest, language_of, state_length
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
_MOST_IN_BATCH = 256


class _Waiter(NamedTuple):
    request: DecisionRequest
    reply: Reply
    embeddings: dict[str, Embedding]
    since: float
    done: asyncio.Future[Reply]

    def fail(self, error: Exception) -> None:
        if not self.done.done():
            self.done.set_exception(error)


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
        self._waiting: list[_Waiter] = []
        self._arrived = asyncio.Event()
        for reason in get_args(Note):
            metrics.unguaranteed(reason)
            metrics.fallbacks(reason)

    async def forward(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes, hold: Callable[[int], None]
    ) -> Reply:
        """Pass a request on, and return the reply with the headers that the caller should see."""
        passed = [header for header in headers.items() if header[0] not in _NOT_FORWARDED]
        start = time.perf_counter()
        try:
            status, returned, content = await self.upstream.send(method, target, passed, body, hold)
        except (BadUpstream, UpstreamTimeout) as error:
            kind = {Unreadable: "unreadable", UpstreamTimeout: "timeout"}.get(type(error), "unreachable")
            self._metrics.upstream_errors(kind).inc()
            raise
        self._metrics.upstream.observe(time.perf_counter() - start)
        if status == 429 or status >= 500:
            self._metrics.upstream_errors("rate_limited" if status == 429 else "server_error").inc()
        return Reply(status, [header for header in returned if header[0] not in _NOT_RETURNED], content)

    async def answer(self, request: DecisionRequest, reply: Reply) -> Reply:
        """Calibrate and log the upstream's 200."""
        loop, embeddings = asyncio.get_running_loop(), {}
        if self._embedder and (
            texts := texts_to_embed(self._active.now.calibration, request.fields, request.asks, self._embedder.name)
        ):
            embeddings = await loop.run_in_executor(self._embedding_thread, embed_all, self._embedder, texts)
        self._waiting.append(waiter := _Waiter(request, reply, embeddings, time.monotonic(), loop.create_future()))
        self._arrived.set()
        return await waiter.done

    async def run(self) -> None:
        """Finish waiting decisions together: they share a commit, and each step runs on warm code and whole arrays."""
        while True:
            await self._arrived.wait()
            batch, self._waiting = self._waiting[:_MOST_IN_BATCH], self._waiting[_MOST_IN_BATCH:]
            if not self._waiting:
                self._arrived.clear()
            try:
                await self._finish(batch)
            except Exception as error:
                for waiter in batch:
                    waiter.fail(error)

    async def _finish(self, batch: list[_Waiter]) -> None:
        activation, calibration = self._active.now
        languages = [language_of(each.request.fields, each.request.language_header) for each in batch]
        read = [
            (waiter, case) for waiter, tag in zip(batch, languages, strict=True) if (case := self._case(waiter, tag))
        ]
        if not read:
            return
        cases = [case for _, case in read]
        calibrate(calibration, cases, keep_activations=self._settings.log_activations)
        entries = [self._entry(case, waiter.request.reference, activation.calibration_id) for waiter, case in read]
        lost = await self._log.write(entries, batch[0].since)
        self._count(cases)
        for (waiter, case), (decision, _) in zip(read, entries, strict=True):
            headers = [header for header in waiter.reply.headers if header[0] != "content-type"]
            headers.append(("content-type", "application/json"))
            if decision.id in lost:
                case.stamp(None, activation.calibration_id, audit=False)
            else:
                case.stamp(decision.id, activation.calibration_id, audit=decision.audit)
                headers.append(("calibrant-decision-id", decision.id))
            if not waiter.done.done():
                waiter.done.set_result(Reply(200, headers, dumps(case.response)))

    def _case(self, waiter: _Waiter, language: str) -> Case | None:
        try:
            response = read_reply(waiter.reply.body)
        except Unreadable as error:
            self._metrics.upstream_errors("unreadable").inc()
            waiter.fail(error)
            return None
        fields, asks = waiter.request.fields, waiter.request.asks
        return Case(fields, response, language, asks, state_length(fields.get("state")), waiter.embeddings)

    def _entry(self, case: Case, reference: str | None, calibration: int | None) -> Entry:
        decision = Decision(
            *new_id(),
            case.model,
            case.language,
            calibration,
            reference,
            random.random() < self._settings.audit_rate,
            len(case.questions),
            case.state_length,
            dumps(list(map(tuple, case.served.values()))).decode(),
            dumps(case.request.get("state")).decode() if self._settings.log_state else None,
        )
        return Entry(decision, case.questions)

    def _count(self, cases: list[Case]) -> None:
        metrics, answers = self._metrics, [served for case in cases for served in case.served.values()]
        metrics.decisions.inc(len(cases))
        metrics.answers.inc(len(answers))
        for served in answers:
            if served.members:
                metrics.set_size.observe(len(served.members))
            if served.group is None:
                metrics.fallbacks(served.note).inc()
        for case in cases:
            for reason in case.unguaranteed:
                metrics.unguaranteed(reason).inc()
