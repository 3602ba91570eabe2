"""Label the audit sample. The page holds nothing of the model's answer until the label is given."""

from typing import Any, NamedTuple
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response

from calibrant.errors import Invalid
from calibrant.feedback.labels import submit
from calibrant.store.database import Database
from calibrant.store.decisions import Logged, Reader, Where, count
from calibrant.store.labels import truths
from calibrant.web.context import Service, SmallForm
from calibrant.web.dashboard.pages import MOST_COUNTED
from calibrant.web.dashboard.session import go_to, page
from calibrant.wire.jsontext import loads, plain
from calibrant.wire.questions import Question
from calibrant.wire.records import Record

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
    waiting = reader.page(Where(ids=[done], awaiting_review=True), 1) or reader.page(
        Where(before=before or None, awaiting_review=True), 1
    )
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
    found = _answer(service.database, decision, place)
    options = dict(enumerate(found[2].options)) if found else {}
    option = next((name for at, name in options.items() if str(at) == form.get("option")), None)
    if not found or option is None:
        raise Invalid.at((), "That answer or option is not in the log. Go back to the review queue.")
    fields = {"decision_id": decision, "question": found[1], "label": option, "source": SOURCE}
    submit(service.database, iter([Record(1, fields)]), sampling="audit", dry_run=False)
    return go_to(f"/ui/review?{urlencode({'done': decision, 'place': place, 'before': before})}")


def _answer(database: Database, decision: str, place: int) -> tuple[Logged, str, Question] | None:
    for logged in Reader(database).page(Where(ids=[decision]), 1):
        if 0 <= place < len(logged.answers) and (question := logged.answers[place][1]):
            return logged, plain(logged.answers[place][0].name), question
    return None


def _task(logged: Logged) -> _Task | None:
    decision, done = logged.decision, {name for name, truth in truths(logged.labels).items() if truth.random}
    for place, (served, question) in enumerate(logged.answers):
        if question and plain(served.name) not in done:
            state = loads(decision.state.encode()) if decision.state else None
            options = list(zip(range(len(question.options)), question.options, question.descriptions, strict=True))
            return _Task(
                decision.id, place, served.name, decision.reference, state, question.asked.get("instructions"), options
            )
    return None


def _reveal(database: Database, decision: str, place: int) -> _Reveal | None:
    if not (found := _answer(database, decision, place)):
        return None
    logged, name, question = found
    if not (truth := truths(logged.labels, SOURCE).get(name)):
        return None
    served = logged.answers[place][0]
    probability = (served.probabilities or served.raw)[served.top]
    return _Reveal(decision, name, question.options[truth.gold], question.options[served.top], probability)
