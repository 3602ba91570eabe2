"""Finish decisions that the upstream has answered: decide, log, render.

Those that wait are finished together, so that they share a commit and each step runs on warm code and whole arrays.
"""

import asyncio
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import get_args

from calibrant.calibration.trust import Embedding, embed_all
from calibrant.deciding.case import Case
from calibrant.deciding.decide import decide
from calibrant.deciding.dispatch import Dispatcher
from calibrant.deciding.exchange import Stamp, read_case, render, texts_to_embed
from calibrant.embedding import OnnxEmbedder
from calibrant.proxy.active import ActiveCalibration, InForce
from calibrant.proxy.forward import DECISION_ID_HEADER
from calibrant.proxy.request import DecisionRequest
from calibrant.proxy.tallying import Tallier
from calibrant.settings import Settings
from calibrant.store import codecs
from calibrant.store.log import DecisionLog
from calibrant.store.records import Decision, Entry, new_id
from calibrant.telemetry import Metrics
from calibrant.upstream.reply import Reply, Unreadable, read_reply
from calibrant.wire.jsontext import dumps, loads
from calibrant.wire.request import languages_of, state_length
from calibrant.wire.served import Note, Served

# Replies that are already on their way join a batch within a few turns of the loop, which cost nothing when it is idle.
_TURNS_TO_GATHER = 5
_MOST_IN_BATCH = 256


@dataclass(slots=True)
class _Waiter:
    request: DecisionRequest
    reply: Reply
    embeddings: dict[str, Embedding]
    since: float
    done: asyncio.Future[Reply]

    def fail(self, error: Exception) -> None:
        if not self.done.done():
            self.done.set_exception(error)


@dataclass(slots=True)
class _Decided:
    waiter: _Waiter
    case: Case
    answers: list[Served]
    entry: Entry


class Finisher:
    def __init__(
        self,
        settings: Settings,
        active: ActiveCalibration,
        log: DecisionLog,
        metrics: Metrics,
        tallier: Tallier,
        embedder: OnnxEmbedder | None,
    ) -> None:
        self._settings = settings
        self._active = active
        self._log = log
        self._metrics = metrics
        self._tallier = tallier
        self._embedder = embedder
        self._embedding_thread = ThreadPoolExecutor(1, "embed")
        self._dispatcher = Dispatcher(settings.audit_rate)
        # By group, where drift has raised it.
        self.raised_audit_rates: dict[str, float] = {}
        self._waiting: list[_Waiter] = []
        self._working: asyncio.Task[None] | None = None
        # A series that starts at zero lets Prometheus see its first increase.
        for reason in get_args(Note):
            if reason != "held_for_audit":
                metrics.unguaranteed(reason)
                metrics.fallbacks(reason)

    async def finish(self, request: DecisionRequest, reply: Reply) -> Reply:
        """The upstream's 200 as the caller gets it, once the decision is on disk."""
        loop = asyncio.get_running_loop()
        embeddings = await self._embed(self._embedder, request) if self._embedder else {}
        waiter = _Waiter(request, reply, embeddings, time.monotonic(), loop.create_future())
        self._waiting.append(waiter)
        if self._working is None or self._working.done():
            self._working = loop.create_task(self._work())
        return await waiter.done

    async def _embed(self, embedder: OnnxEmbedder, request: DecisionRequest) -> dict[str, Embedding]:
        texts = texts_to_embed(self._active.now.calibrator, request.fields, request.asks, embedder.name)
        if not texts:
            return {}
        return await asyncio.get_running_loop().run_in_executor(self._embedding_thread, embed_all, embedder, texts)

    async def _work(self) -> None:
        while self._waiting:
            for _ in range(_TURNS_TO_GATHER):
                await asyncio.sleep(0)
            batch = self._waiting[:_MOST_IN_BATCH]
            del self._waiting[:_MOST_IN_BATCH]
            try:
                await self._finish_batch(batch)
            except Exception as error:
                for waiter in batch:
                    waiter.fail(error)

    async def _finish_batch(self, batch: list[_Waiter]) -> None:
        decided = list(self._decide_sparing_others(batch, self._active.now))
        if not decided:
            return
        lost = await self._log.write([each.entry for each in decided], batch[0].since)
        self._count(decided)
        for each in decided:
            try:
                reply = _rendered(each, is_logged=each.entry.decision.id not in lost)
            except Exception as error:
                each.waiter.fail(error)
            else:
                if not each.waiter.done.done():
                    each.waiter.done.set_result(reply)

    def _decide_sparing_others(self, batch: list[_Waiter], in_force: InForce) -> Iterator[_Decided]:
        """A batch that fails is halved until the decision at fault stands alone."""
        try:
            yield from self._decide(batch, in_force)
        except Exception as error:
            if len(batch) > 1:
                half = len(batch) // 2
                yield from self._decide_sparing_others(batch[:half], in_force)
                yield from self._decide_sparing_others(batch[half:], in_force)
                return
            if isinstance(error, Unreadable):
                self._metrics.upstream_errors("unreadable").inc()
            batch[0].fail(error)

    def _decide(self, batch: list[_Waiter], in_force: InForce) -> list[_Decided]:
        languages = languages_of([(waiter.request.fields, waiter.request.language_header) for waiter in batch])
        cases = list(map(self._case, batch, languages))
        decided = []
        for waiter, case, answers in zip(batch, cases, decide(in_force.calibrator, cases), strict=True):
            entry = self._entry(waiter.request, case, answers, in_force.activation.calibration_id)
            decided.append(_Decided(waiter, case, answers, entry))
        return decided

    def _case(self, waiter: _Waiter, language: str) -> Case:
        request = waiter.request
        return read_case(
            request.fields,
            read_reply(waiter.reply.body, self._settings.max_values, request.dialect),
            request.asks,
            language=language,
            state_length=state_length(request.fields.get("state")),
            embeddings=waiter.embeddings,
            keep_layers=self._settings.log_activations,
        )

    def _entry(self, request: DecisionRequest, case: Case, answers: list[Served], calibration: int | None) -> Entry:
        settings = self._settings
        draw = self._dispatcher.dispatch(case, answers, self.raised_audit_rates)
        now = time.time()
        questions = [served.answer.question for served in answers if served.answer]
        decision = Decision(
            id=new_id(now),
            created_at=now,
            model=case.model,
            language=case.language,
            calibration_id=calibration,
            reference=request.reference,
            audit=draw.audit,
            labelable=len(questions),
            state_length=case.state_length,
            answers=codecs.encode_answers(answers, with_layers=settings.log_activations),
            state=dumps(request.fields.get("state")).decode() if settings.log_state else None,
            audit_rate=draw.audit_rate,
            run=draw.run,
            fingerprint=request.fingerprint,
            segment=case.segment,
            has_images=bool(request.fields.get("images")) or None,
        )
        return Entry(decision, questions)

    def _count(self, decided: list[_Decided]) -> None:
        metrics = self._metrics
        first = decided[0].entry.decision
        if first.calibration_id:
            self._tallier.count(first.created_at, (served for each in decided for served in each.answers))
        metrics.decisions.inc(len(decided))
        metrics.answers.inc(sum(len(each.answers) for each in decided))
        for each in decided:
            for served in each.answers:
                if served.members:
                    metrics.set_size.observe(len(served.members))
                if served.group is None:
                    metrics.fallbacks(served.note).inc()
                if served.automate:
                    metrics.automated(served.group).inc()
                if served.note and served.note != "held_for_audit" and each.case.asks.has_any_for(served.name):
                    metrics.unguaranteed(served.note).inc()


def _rendered(decided: _Decided, *, is_logged: bool) -> Reply:
    """A decision that could be written nowhere has no id to give, and cannot be audited."""
    decision = decided.entry.decision
    headers = [header for header in decided.waiter.reply.headers if header[0] != "content-type"]
    headers.append(("content-type", "application/json"))
    if is_logged:
        headers.append((DECISION_ID_HEADER, decision.id))
        stamp = Stamp(decision.id, decision.calibration_id, decision.audit)
    else:
        stamp = Stamp(calibration=decision.calibration_id)
    # To parse it again is faster than to keep a whole batch's objects, which overflow the processor's cache.
    response = loads(decided.waiter.reply.body)
    render(decided.waiter.request.fields, response, decided.case, decided.answers, stamp)
    return Reply(200, headers, dumps(response))
