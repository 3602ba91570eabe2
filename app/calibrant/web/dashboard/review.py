"""Label the audit sample. The page holds nothing of the model's answer until the label is given."""

from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response

from calibrant.errors import Invalid
from calibrant.feedback import labels
from calibrant.store.database import Database
from calibrant.store.decisions import Logged, Reader, Where, count
from calibrant.store.labels import truths
from calibrant.web.context import Service, SmallForm
from calibrant.web.dashboard.pages import MOST_COUNTED
from calibrant.web.dashboard.session import go_to, page
from calibrant.wire.jsontext import loads, plain
from calibrant.wire.labelled import NONE_OF_THESE, OUTSIDE, label_of, read_label
from calibrant.wire.questions import Question
from calibrant.wire.records import Record
from calibrant.wire.served import Served

router = APIRouter(prefix="/ui")

SOURCE = "review"


class _Task(NamedTuple):
    """`place` is the answer's position in its decision. `options` hold a position, a name and a description."""

    decision: str
    place: int
    name: str
    reference: str | None
    state: Any
    instructions: Any
    options: list[tuple[int, str, Any]]


class _Found(NamedTuple):
    logged: Logged
    served: Served
    question: Question
    confidence: float


class _Reveal(NamedTuple):
    decision: str
    name: str
    label: str
    chosen: str
    probability: float


@router.get("/review")
def review(request: Request, service: Service, before: str = "", done: str = "", place: int = 0) -> Response:
    reader = Reader(service.database, states=True)
    # The decision in hand is finished first, however many newer ones have arrived.
    in_hand = reader.page(Where(ids=[done], awaiting_review=True), 1)
    waiting = in_hand or reader.page(Where(before=before or None, awaiting_review=True), 1)
    return page(
        request,
        "review",
        task=_task(waiting[0]) if waiting else None,
        reveal=_reveal(service.database, done, place),
        before=before,
        waiting=count(service.database, Where(awaiting_review=True), MOST_COUNTED),
        most=MOST_COUNTED,
        rate=service.settings.audit_rate,
    )


@router.post("/review")
def label(service: Service, form: SmallForm, decision: str, place: int, before: str = "") -> Response:
    found = _find(service.database, decision, place)
    options = _options(found.question) if found else []
    option = next((name for at, name, _ in options if str(at) == form.get("option")), None)
    if not found or option is None:
        raise Invalid.at((), "That answer or option is not in the log. Go back to the review queue.")
    fields = {"decision_id": decision, "question": plain(found.served.name), "label": option, "source": SOURCE}
    labels.review(service.database, Record(1, fields), found.question.own_numbering)
    return go_to(f"/ui/review?{urlencode({'done': decision, 'place': place, 'before': before})}")


def _find(database: Database, decision: str, place: int) -> _Found | None:
    for logged in Reader(database).page(Where(ids=[decision]), 1):
        served = logged.answers[place] if 0 <= place < len(logged.answers) else None
        if served and served.answer:
            probabilities = served.probabilities or served.answer.raw
            return _Found(logged, served, served.answer.question, probabilities[served.top])
    return None


def _options(question: Question) -> list[tuple[int, str, Any]]:
    """With one more for a truth outside them, unless an option has that name."""
    options = [(at, option, question.descriptions[at]) for at, option in enumerate(question.options)]
    with suppress(ValueError):
        if read_label(question, NONE_OF_THESE) == OUTSIDE:
            options.append((len(options), NONE_OF_THESE, None))
    return options


def _task(logged: Logged) -> _Task | None:
    decision = logged.decision
    done = {name for name, truth in truths(logged.labels).items() if truth.said != "other"}
    for place, served in enumerate(logged.answers):
        if served.answer and plain(served.name) not in done:
            question = served.answer.question
            return _Task(
                decision=decision.id,
                place=place,
                name=served.name,
                reference=decision.reference,
                state=loads(decision.state.encode()) if decision.state else None,
                instructions=question.asked.get("instructions"),
                options=_options(question),
            )
    return None


def _reveal(database: Database, decision: str, place: int) -> _Reveal | None:
    found = _find(database, decision, place)
    if not found:
        return None
    name = plain(found.served.name)
    truth = truths(found.logged.labels).get(name)
    if not truth or SOURCE not in truth.votes:
        return None
    given = label_of(found.question, truth.votes[SOURCE].option)
    return _Reveal(decision, name, given, found.question.options[found.served.top], found.confidence)
