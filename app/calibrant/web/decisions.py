"""Routes that read the log."""

from dataclasses import replace
from datetime import datetime
from threading import BoundedSemaphore
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from calibrant.deciding.exchange import served_body
from calibrant.errors import NotFound
from calibrant.store.database import Database
from calibrant.store.decisions import Logged, Reader, Where, id_from_end
from calibrant.store.records import Label, just_after
from calibrant.web.context import Service
from calibrant.web.queries import DecisionQuery
from calibrant.wire.answers import as_body
from calibrant.wire.jsontext import Json, dumps, loads, plain
from calibrant.wire.labelled import Said, label_of
from calibrant.wire.moments import written
from calibrant.wire.questions import Question
from calibrant.wire.served import Note, Served

router = APIRouter(tags=["log"])

_MOST_SEARCHED = 100_000
# Parsed states are many times their size, and the interpreter works on one page at a time anyway.
_building = BoundedSemaphore(2)


class LabelView(BaseModel):
    question: str
    label: str
    source: str
    dist: dict[str, float] | None
    loss: float | None
    random: bool = Field(description="False for one that was marked as never to count")
    sampling: Said = Field(description="What was said of it; `trusted` for a random one from the first release")
    superseded: bool
    created_at: datetime


class AnswerView(BaseModel):
    question: Json | None = Field(description="As it was asked")
    question_id: str | None
    raw: Any = Field(description="The upstream's probabilities")
    served: Any
    group: str | None
    note: Note | None
    upstream_choice: str | None = Field(description="The model's own top option, where another is served")


class DecisionView(BaseModel):
    id: str
    created_at: datetime
    model: str
    language: str
    segment: str | None
    calibration: int | None
    reference: str | None
    audit: bool
    audit_rate: float | None = Field(description="The chance that it had of being drawn for audit")
    state: Any = Field(description="Null unless the service ran with --log-state")
    answers: dict[str, AnswerView]
    labels: list[LabelView]


class DecisionPage(BaseModel):
    decisions: list[DecisionView]
    next_cursor: str | None = Field(description="Null at the end. A page may be short, or empty, before that")


@router.get("/decisions", response_model=DecisionPage)
def list_decisions(service: Service, query: Annotated[DecisionQuery, Query()]) -> Response:
    """The log, newest first."""
    with _building:
        return _json(page(service.database, query))


@router.get("/review-queue", response_model=DecisionPage)
def review_queue(service: Service, query: Annotated[DecisionQuery, Query()]) -> Response:
    """Decisions of the audit sample that still have an unlabelled answer, newest first."""
    with _building:
        return _json(page(service.database, query, awaiting_review=True))


@router.get("/decisions/{id}", response_model=DecisionView)
def get_decision(service: Service, id: str) -> Response:
    """One decision, with its raw and served answers and its labels."""
    with _building:
        return _json(view(one(service.database, id)))


def page(database: Database, query: DecisionQuery, *, awaiting_review: bool = False) -> DecisionPage:
    where = query.where(reference=query.reference, before=query.cursor, awaiting_review=awaiting_review)
    found, cursor = newest(database, Reader(database, states=True), where, query.limit)
    return DecisionPage(decisions=list(map(view, found)), next_cursor=cursor)


def newest(database: Database, reader: Reader, where: Where, limit: int) -> tuple[list[Logged], str | None]:
    """With the cursor of the next page."""
    floor = None
    is_filtered = where.language or where.segment or where.model or where.calibration is not None
    if is_filtered and not (where.reference or where.references or where.awaiting_review):
        # No index serves these filters, so one page looks only so far.
        floor = id_from_end(database, Where(where.since, where.until, before=where.before), _MOST_SEARCHED)
    found, is_cut = reader.bounded_page(replace(where, after=floor), limit + 1)
    if found and (is_cut or len(found) > limit):
        return found[:limit], found[:limit][-1].decision.id
    return found, just_after(floor) if floor else None


def one(database: Database, decision: str) -> Logged:
    if not (found := Reader(database, states=True).page(Where(ids=[decision]), 1)):
        raise NotFound("there is no such decision; one made while the database was away appears once it is replayed")
    return found[0]


def view(logged: Logged) -> DecisionView:
    decision = logged.decision
    questions = {plain(served.name): answer.question for served, answer in logged.labelable()}
    return DecisionView.model_construct(
        id=decision.id,
        created_at=written(decision.created_at),
        model=decision.model,
        language=decision.language,
        segment=decision.segment,
        calibration=decision.calibration_id,
        reference=decision.reference,
        audit=bool(decision.audit),
        audit_rate=decision.audit_rate,
        state=loads(decision.state.encode()) if decision.state else None,
        answers={plain(served.name): _answer(served) for served in logged.answers},
        labels=[_label(label, questions[label.question]) for label in logged.labels if label.question in questions],
    )


def _answer(served: Served) -> AnswerView:
    answer = served.answer
    return AnswerView.model_construct(
        question=answer.question.asked if answer else None,
        question_id=answer.question.id if answer else None,
        raw=as_body(answer.question, answer.raw, answer.top) if answer else served.verbatim,
        served=served_body(served),
        group=served.group,
        note=served.note,
        upstream_choice=served.upstream_choice,
    )


def _label(label: Label, question: Question) -> LabelView:
    return LabelView.model_construct(
        question=label.question,
        label=label_of(question, label.option),
        source=label.source,
        dist=dict(zip(question.options, loads(label.dist.encode()), strict=True)) if label.dist else None,
        loss=label.loss,
        random=label.random,
        sampling=label.said,
        superseded=label.superseded,
        created_at=written(label.created_at),
    )


def _json(model: BaseModel) -> Response:
    """Not through Pydantic, which cannot write the lone surrogates that callers' text may hold."""
    return Response(dumps(model, default=_unpacked), media_type="application/json")


def _unpacked(value: BaseModel | datetime) -> object:
    return value.isoformat() if isinstance(value, datetime) else value.__dict__
