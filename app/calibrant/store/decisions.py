"""Read decisions from the log, a page at a time."""

import math
from bisect import bisect_right
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from operator import attrgetter
from typing import Any, NamedTuple

import sqlalchemy as sa

from calibrant.store import codecs
from calibrant.store.database import Database
from calibrant.store.records import Decision, Label, id_at
from calibrant.store.tables import decisions, labels, questions
from calibrant.wire.answers import Answer
from calibrant.wire.jsontext import loads, plain
from calibrant.wire.language import normal_tag
from calibrant.wire.questions import Question
from calibrant.wire.served import Served

PAGE = 500
_FIRST_PAGE = 16
_PAGE_BYTES = 2 << 20
_LARGEST_PAGE_BYTES = 4 << 20
# A random part of the log is drawn by the last four of an id's 32 hexadecimal digits.
_ENDING_STARTS_AT = 29
_ENDINGS = 16**4
_MOST_QUESTIONS_KEPT = 20_000
_LABEL_COLUMNS = [labels.c[name] for name in Label._fields]


def reviewed_answers() -> sa.ScalarSelect[int]:
    """How many of a decision's answers have a label, apart from any that was set apart from the sample."""
    own = labels.c.decision_id == decisions.c.id, labels.c.random, ~labels.c.superseded
    return sa.select(sa.func.count(labels.c.question.distinct())).where(*own).scalar_subquery()


@dataclass(frozen=True)
class Where:
    """Which decisions. `after` and `before` are ids, and exclude themselves. `share` keeps a random part.

    A `calibration` of 0 is none.
    """

    since: float | None = None
    until: float | None = None
    after: str | None = None
    before: str | None = None
    model: str | None = None
    language: str | None = None
    segment: str | None = None
    reference: str | None = None
    calibration: int | None = None
    ids: Collection[str] | None = None
    references: Collection[str] | None = None
    awaiting_review: bool = False
    share: float = 1.0

    def span(self, column: sa.ColumnElement[Any]) -> list[sa.ColumnElement[bool]]:
        """The bounds in time, on a column of decision ids."""
        lows = [] if self.after is None else [self.after]
        if self.since:
            lows.append(id_at(self.since))
        highs = [] if self.before is None else [self.before]
        if self.until is not None:
            highs.append(id_at(self.until))
        bounds = []
        if lows:
            bounds.append(column > plain(max(lows)))
        if highs:
            bounds.append(column < plain(min(highs)))
        return bounds

    def clauses(self, database: Database) -> list[Any]:
        found: list[Any] = self.span(decisions.c.id)
        language = self.language and (normal_tag(self.language) or self.language)
        wanted = {"model": self.model, "language": language, "segment": self.segment, "reference": self.reference}
        for name, value in wanted.items():
            if value is not None:
                found.append(decisions.c[name] == plain(value))
        if self.calibration is not None:
            found.append(decisions.c.calibration_id == (self.calibration or None))
        for column, values in ((decisions.c.id, self.ids), (decisions.c.reference, self.references)):
            if values is not None:
                found.append(database.among(column, map(plain, values)))
        if self.awaiting_review:
            done = reviewed_answers()
            # Spelt as in the partial index, or SQLite would not use it.
            found += [sa.text("audit"), done < decisions.c.labelable]
        if self.share < 1:
            found.append(sa.func.substr(decisions.c.id, _ENDING_STARTS_AT) < f"{round(self.share * _ENDINGS):04x}")
        return found


EVERYTHING = Where()


class Logged(NamedTuple):
    """A decision with its answers read, and all its labels, oldest first."""

    decision: Decision
    answers: list[Served]
    labels: list[Label]

    def labelable(self) -> list[tuple[Served, Answer]]:
        """Those of its answers that have options, each with what the upstream gave."""
        return [(served, served.answer) for served in self.answers if served.answer]


class Reader:
    """Holds no connection between pages, so a long read never blocks a writer."""

    def __init__(self, database: Database, *, states: bool = False, with_labels: bool = True) -> None:
        self._database = database
        self._with_labels = with_labels
        self._with_states = states
        self._columns = [
            sa.null() if name == "state" and not states else decisions.c[name] for name in Decision._fields
        ]
        self._questions: dict[str, Question] = {}

    def page(self, where: Where, limit: int | None, *, newest_first: bool = True) -> list[Logged]:
        order = decisions.c.id.desc() if newest_first else decisions.c.id
        query = sa.select(*self._columns).where(*where.clauses(self._database))
        with self._database.connect() as connection:
            # Without a limit they are sorted here, lest the order tempt a planner away from the filter's index.
            found = connection.execute(query.order_by(order).limit(limit) if limit else query).all()
            rows = sorted(map(Decision._make, found), key=attrgetter("id"), reverse=newest_first)
            stored = [codecs.StoredAnswers(row.answers) for row in rows]
            self._load_questions(connection, {key for answers in stored for key in answers.question_keys()})
            given = labels_of(self._database, connection, [row.id for row in rows]) if self._with_labels else {}
        return [
            Logged(row, answers.decode(self._questions), given.get(row.id, []))
            for row, answers in zip(rows, stored, strict=True)
        ]

    def bounded_page(self, where: Where, limit: int, *, newest_first: bool = True) -> tuple[list[Logged], bool]:
        """As many as fit in a few megabytes, but at least one; and whether any within the limit were left out."""
        state_size = sa.case((decisions.c.state.is_(None), 0), else_=decisions.c.state_length)
        sizes = sa.select(decisions.c.id, sa.func.length(decisions.c.answers) + state_size)
        order = decisions.c.id.desc() if newest_first else decisions.c.id
        with self._database.connect() as connection:
            found = connection.execute(sizes.where(*where.clauses(self._database)).order_by(order).limit(limit)).all()
        fitting = max(bisect_right(list(accumulate(size for _, size in found)), _LARGEST_PAGE_BYTES), 1)
        ids = [decision for decision, _ in found[:fitting]]
        page = self.page(Where(ids=ids), None, newest_first=newest_first) if ids else []
        return page, fitting < len(found)

    def scan(self, where: Where, *, newest_first: bool = False) -> Iterator[Logged]:
        limit = _FIRST_PAGE
        while page := self._next_page(where, limit, newest_first):
            yield from page
            last = page[-1].decision.id
            limit = _next_limit(page)
            where = replace(where, before=last) if newest_first else replace(where, after=last)

    def scan_labelled(self, where: Where, *, newest_first: bool = False) -> Iterator[Logged]:
        """Only decisions with labels."""
        column = labels.c.decision_id
        order = column.desc() if newest_first else column
        limit = _FIRST_PAGE
        while True:
            next_labelled = sa.select(column).where(*where.span(column)).order_by(order).limit(limit)
            with self._database.connect() as connection:
                ids = connection.scalars(next_labelled).all()
            if not ids:
                return
            unbounded = replace(where, since=None, until=None, after=None, before=None, ids=set(ids))
            if self._with_states:
                page, is_cut = self.bounded_page(unbounded, len(ids), newest_first=newest_first)
            else:
                page, is_cut = self.page(unbounded, None, newest_first=newest_first), False
            yield from page
            last = page[-1].decision.id if page and is_cut else ids[-1]
            where = replace(where, before=last) if newest_first else replace(where, after=last)
            limit = _next_limit(page)

    def _next_page(self, where: Where, limit: int, newest_first: bool) -> list[Logged]:
        """The size of the last page says little about the next one's states."""
        if self._with_states:
            return self.bounded_page(where, limit, newest_first=newest_first)[0]
        return self.page(where, limit, newest_first=newest_first)

    def _load_questions(self, connection: sa.Connection, keys: set[str]) -> None:
        if len(self._questions) > _MOST_QUESTIONS_KEPT:
            self._questions.clear()
        wanted = list(keys - self._questions.keys())
        for start in range(0, len(wanted), PAGE):
            query = sa.select(questions).where(questions.c.key.in_(wanted[start : start + PAGE]))
            for row in connection.execute(query):
                options = tuple(loads(row.options.encode()))
                self._questions[row.key] = Question(row.key, row.type, options, row.levels, row.wording)


def _next_limit(page: list[Logged]) -> int:
    """Fewer decisions at a time where they are large."""
    size = sum(len(each.decision.answers) + len(each.decision.state or "") for each in page)
    return max(1, min(PAGE, _PAGE_BYTES * len(page) // size)) if size else PAGE


def thinned(database: Database, where: Where, about: int) -> Where:
    """A random part of the decisions, drawn by the random end of their ids."""
    total = count(database, where)
    if total <= about:
        return where
    endings_kept = math.ceil(about / total * _ENDINGS)
    return replace(where, share=endings_kept / _ENDINGS)


def labels_of(database: Database, connection: sa.Connection, ids: list[str]) -> dict[str, list[Label]]:
    found: dict[str, list[Label]] = {}
    for start in range(0, len(ids), 2 * PAGE):
        query = sa.select(*_LABEL_COLUMNS).where(database.among(labels.c.decision_id, ids[start : start + 2 * PAGE]))
        for label in map(Label._make, connection.execute(query.order_by(labels.c.decision_id, labels.c.id)).all()):
            found.setdefault(label.decision_id, []).append(label)
    return found


def count(database: Database, where: Where, at_most: int | None = None) -> int:
    matching = sa.select(decisions.c.id).where(*where.clauses(database)).limit(at_most).subquery()
    with database.connect() as connection:
        return connection.execute(sa.select(sa.func.count()).select_from(matching)).scalar_one()


def id_from_end(database: Database, where: Where, skipping: int) -> str | None:
    """The newest id once the last `skipping` decisions are passed over."""
    query = sa.select(decisions.c.id).where(*where.clauses(database)).order_by(decisions.c.id.desc())
    with database.connect() as connection:
        found: str | None = connection.scalar(query.offset(skipping).limit(1))
    return found
