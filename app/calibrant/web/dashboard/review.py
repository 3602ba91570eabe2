"""Label the audit sample. The page holds nothing of the model's answer until the label is given."""

import time
from typing import NamedTuple

from fastapi import APIRouter, Request, Response

from calibrant.errors import Invalid, NotFound
from calibrant.store import claims
from calibrant.store.database import Database
from calibrant.store.decisions import Logged, Reader, Where
from calibrant.store.labels import store_labels
from calibrant.store.records import Label
from calibrant.web.context import Parts, Service, SmallForm, Worker
from calibrant.web.dashboard.choices import choices_for
from calibrant.web.dashboard.frame import address, go_to, page
from calibrant.web.dashboard.queue import waiting, worth_of_labels
from calibrant.web.dashboard.session import SignedIn, Visitor
from calibrant.web.dashboard.stories import Story, stories_of
from calibrant.wire.jsontext import loads
from calibrant.wire.labelled import NO_VERDICT, source_key

router = APIRouter()

_NAMELESS = "review"


class _Task(NamedTuple):
    """`place` is the answer's position among its decision's `stories`. `source` is the reviewer's.

    It `has_open_twin` while another decision about the same ticket awaits review.
    """

    logged: Logged
    stories: list[Story]
    place: int
    source: str
    has_open_twin: bool

    @property
    def story(self) -> Story:
        return self.stories[self.place]

    @property
    def path(self) -> str:
        return f"/review/{self.logged.decision.id}/{self.place}"

    @property
    def given(self) -> int | None:
        """This reviewer's own label."""
        own = (label for label in self.story.labels if label.source == self.source and not label.superseded)
        return next((label.option for label in own), None)

    @property
    def may_reveal(self) -> bool:
        return self.given not in (None, NO_VERDICT) and not self.has_open_twin

    @property
    def open_places(self) -> list[int]:
        """Those of the decision's answers that still await a label."""
        return [
            place
            for place, story in enumerate(self.stories)
            if not any(label.random and not label.superseded for label in story.labels)
        ]


@router.get("/review")
def next_task(
    request: Request,
    service: Service,
    worker: Worker,
    visitor: SignedIn,
    before: str = "",
    done: str = "",
    place: int = 0,
) -> Response:
    """`done` and `place` name the answer that was just labelled, and `before` the last decision that was skipped."""
    database = service.database
    claimed = claims.claim(database, visitor.session.id, Where(before=before or None, awaiting_review=True))
    task = _find(database, visitor, claimed, 0) if claimed else None
    task = task._replace(place=task.open_places[0]) if task and task.open_places else None
    last = _find(database, visitor, done, place) if done else None
    return _page(request, worker, task, before, last=last if last and last.given is not None else None)


@router.get("/review/{decision}/{place}")
def one_task(
    request: Request, service: Service, worker: Worker, visitor: SignedIn, decision: str, place: int, before: str = ""
) -> Response:
    """Where the browser's Back leads, and where a label is corrected."""
    return _page(request, worker, _named(service.database, visitor, decision, place), before)


@router.post("/review/{decision}/{place}")
def label(
    request: Request,
    service: Service,
    worker: Worker,
    visitor: SignedIn,
    form: SmallForm,
    decision: str,
    place: int,
    before: str = "",
) -> Response:
    """The form says what label its page showed, so that none is replaced unseen."""
    task = _named(service.database, visitor, decision, place)
    options = {str(choice.option): choice.option for choice in choices_for(task.story.answer.question)}
    option = options.get(form.get("option", ""))
    if option is None:
        raise Invalid.at((), "That is none of this question's options. Go back to the review page.")
    if task.given not in (None, option, options.get(form.get("shown", ""))):
        return _page(request, worker, task, before, is_clash=True)
    new = Label(
        decision,
        task.story.name,
        task.source,
        option,
        dist=None,
        loss=None,
        random=True,
        created_at=time.time(),
        sampling="audit",
    )
    store_labels(service.database, [new], dry_run=False)
    return go_to(address("/review", done=decision, place=place, before=before))


def _find(database: Database, visitor: Visitor, decision: str, place: int) -> _Task | None:
    """A reviewer sees the audit sample alone."""
    for logged in Reader(database, states=True).page(Where(ids=[decision]), 1):
        stories = list(stories_of(logged))
        if logged.decision.audit and 0 <= place < len(stories):
            reference = logged.decision.reference
            twins = Reader(database).page(Where(reference=reference, awaiting_review=True), 2) if reference else []
            has_open_twin = any(twin.decision.id != decision for twin in twins)
            return _Task(logged, stories, place, source_key(visitor.name or _NAMELESS), has_open_twin)
    return None


def _named(database: Database, visitor: Visitor, decision: str, place: int) -> _Task:
    task = _find(database, visitor, decision, place)
    if task is None:
        raise NotFound("That answer is not in the audit sample, or has been erased. Go back to the review page.")
    return task


def _page(
    request: Request,
    worker: Parts,
    task: _Task | None,
    before: str,
    last: _Task | None = None,
    *,
    is_clash: bool = False,
) -> Response:
    values = {}
    if task:
        decision = task.logged.decision
        question = task.story.answer.question
        values = {
            "state": loads(decision.state.encode()) if decision.state else None,
            "choices": choices_for(question),
            "worth": worth_of_labels(worker, decision.traffic(question), task.story.served),
        }
    return page(
        request,
        "review",
        409 if is_clash else 200,
        task=task,
        last=last,
        before=before,
        is_clash=is_clash,
        waiting=waiting(worker.runtime.database),
        rate=worker.runtime.settings.audit_rate,
        **values,
    )
