"""Browse the log."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, NamedTuple

from fastapi import APIRouter, Request, Response

from calibrant.store.database import Database
from calibrant.store.decisions import Logged, Reader, Where
from calibrant.store.records import Decision
from calibrant.web import decisions
from calibrant.web.context import Service
from calibrant.web.dashboard.filters import read_form
from calibrant.web.dashboard.frame import page
from calibrant.web.dashboard.stories import Story, stories_of
from calibrant.web.queries import DecisionQuery
from calibrant.wire.jsontext import loads

router = APIRouter()

# No index knows of groups or of what missed, so one page reads only so many decisions for them.
_MOST_READ = 4000
_SHOWN: dict[str | None, Callable[[Story], bool]] = {
    None: lambda _: True,
    "labelled": lambda story: story.gold is not None,
    "wrong": lambda story: story.is_wrong,
    "missed": lambda story: story.has_missed,
    "contested": lambda story: story.is_contested,
}


class _Query(DecisionQuery, frozen=True):
    group: str | None = None
    show: Literal["labelled", "wrong", "missed", "contested"] | None = None

    def wants(self, story: Story) -> bool:
        return self.group in (None, story.served.group) and _SHOWN[self.show](story)


class _Line(NamedTuple):
    decision: Decision
    stories: list[Story]


@router.get("/decisions")
def decision_list(request: Request, service: Service) -> Response:
    form = read_form(request, service, _Query)
    form.known["group"] = set(service.active.now.calibrator.groups)
    lines, cursor = _lines(service.database, form.query) if form.query else ([], None)
    return page(request, "decisions", form.status, lines=lines, cursor=cursor, form=form)


@router.get("/decisions/{id}")
def decision(request: Request, service: Service, id: str) -> Response:
    logged = decisions.one(service.database, id)
    return page(
        request,
        "decision",
        decision=logged.decision,
        state=loads(logged.decision.state.encode()) if logged.decision.state else None,
        stories=list(stories_of(logged)),
        others=[served for served in logged.answers if not served.answer],
    )


def _lines(database: Database, query: _Query) -> tuple[list[_Line], str | None]:
    """With the cursor of the next page."""
    where = query.where(before=query.cursor)
    if reference := query.reference:
        # People type an id in any case, and its index knows only one.
        where = replace(where, references={reference, reference.upper(), reference.lower()})
    reader = Reader(database)
    if query.show:
        found, cursor = _picked(reader, where, query)
    else:
        found, cursor = decisions.newest(database, reader, where, _MOST_READ if query.group else query.limit)
    lines = [_Line(each.decision, list(filter(query.wants, stories_of(each)))) for each in found]
    lines = [line for line in lines if line.stories or not (query.group or query.show)]
    return lines[: query.limit], lines[query.limit - 1].decision.id if len(lines) > query.limit else cursor


def _picked(reader: Reader, where: Where, query: _Query) -> tuple[list[Logged], str | None]:
    """Among the labelled decisions."""
    found = []
    for count, logged in enumerate(reader.scan_labelled(where, newest_first=True), 1):
        if any(map(query.wants, stories_of(logged))):
            found.append(logged)
        if len(found) == query.limit or count == _MOST_READ:
            return found, logged.decision.id
    return found, None
