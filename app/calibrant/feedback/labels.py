"""Take in labels: match each to its answer, check them all, and only then store any."""

import re
import sys
import time
import unicodedata
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, Literal, NamedTuple, TypeAlias

from calibrant.errors import MOST_PROBLEMS, Invalid, Problem
from calibrant.feedback.label_files import OWN_COLUMNS, Columns, label_records
from calibrant.feedback.receipts import MOST_LISTED, Receipt, Remark, counted_among
from calibrant.rows.targets import MISSING
from calibrant.store.database import Database
from calibrant.store.decisions import PAGE, Logged, Reader, Where
from calibrant.store.labels import store_labels
from calibrant.store.records import Decision, Label
from calibrant.wire.jsontext import dumps, loads, plain
from calibrant.wire.labelled import NO_VERDICT, Said, label_of, read_dist, read_label, read_loss, source_key
from calibrant.wire.numbering import Numberings, doubt, first_in_doubt
from calibrant.wire.questions import Numbering, Question, folded
from calibrant.wire.records import Record
from calibrant.wire.request import read_reference

Declared: TypeAlias = Literal["random", "audit", "other"] | None

DEFAULT_SOURCE = "default"
_DECIMAL_ID = re.compile(r"([0-9]+)[.,]00?")


class _Row(NamedTuple):
    record: Record
    decision_id: str | None
    reference: str | None
    question: str
    source: str
    loss: float | None


class _Found(NamedTuple):
    """The answer that a row is about, and the labels that its decision has."""

    decision: Decision
    name: str
    question: Question
    stored: list[Label]


class _Remarks:
    """Counts rows of one kind, and keeps the first."""

    def __init__(self) -> None:
        self.count = 0
        self.first: list[Remark] = []

    def add(self, row: _Row, reason: str) -> None:
        self.count += 1
        if len(self.first) < MOST_LISTED:
            remark = Remark(
                row=row.record.row,
                decision_id=row.decision_id,
                reference=row.reference,
                question=row.question,
                reason=plain(reason),
            )
            self.first.append(remark)


def upload(
    database: Database,
    content: bytes,
    columns: Columns = OWN_COLUMNS,
    *,
    sampling: Declared,
    levels: Numbering | None = None,
    dry_run: bool,
) -> Receipt:
    matcher = _matched(database, label_records(content, columns), sampling, levels)
    accepted = store_labels(database, matcher.in_order(), dry_run=dry_run)
    answers = {(label.decision_id, label.question) for label in matcher.labels.values()}
    # Counting them takes about as much memory again.
    matcher.labels.clear()
    counted = None if dry_run else counted_among(database, answers)
    return Receipt(
        accepted=accepted,
        unchanged=matcher.matched - accepted,
        blank=matcher.blank,
        unmatched_count=matcher.unmatched.count,
        unmatched=matcher.unmatched.first,
        conflicting_count=matcher.conflicting.count,
        conflicting=matcher.conflicting.first,
        counted=counted,
        random=bool(counted.answers and not counted.not_counted) if counted else sampling in ("random", "audit"),
    )


def _matched(database: Database, records: Iterator[Record], sampling: Declared, levels: Numbering | None) -> "_Matcher":
    matcher = _Matcher(database, sampling, levels)
    while len(matcher.problems) < MOST_PROBLEMS and (batch := list(islice(records, PAGE))):
        matcher.match(batch)
    matcher.finish()
    if matcher.problems:
        raise Invalid(sorted(matcher.problems)[:MOST_PROBLEMS])
    return matcher


class _Matcher:
    def __init__(self, database: Database, sampling: Declared, levels: Numbering | None) -> None:
        self._sampling = sampling
        self._numberings = Numberings(levels)
        # Rows about scores whose levels are named by numbers, which wait for a later row to settle them.
        self._numbered: deque[tuple[_Row, list[_Found]]] = deque()
        self._reader = Reader(database)
        self._now = time.time()
        self.labels: dict[tuple[str, str, str], Label] = {}
        self.blank = 0
        self.unmatched = _Remarks()
        self.conflicting = _Remarks()
        self.problems: list[Problem] = []
        self.matched = 0

    def in_order(self) -> list[Label]:
        return [self.labels[key] for key in sorted(self.labels)]

    def match(self, records: list[Record]) -> None:
        rows = []
        for record in records:
            if _is_blank(record):
                self.blank += 1
                continue
            try:
                rows.append(_read(record))
            except ValueError as error:
                self._refuse(record, error)
        by_id = self._by_id({row.decision_id for row in rows if row.decision_id})
        by_reference = self._by_reference({row.reference for row in rows if row.reference and not row.decision_id})
        for row in rows:
            candidates = by_id.get(row.decision_id) if row.decision_id else by_reference.get(row.reference)
            try:
                self._attach(row, candidates or [])
            except ValueError as error:
                self._refuse(row.record, error)

    def finish(self) -> None:
        while self._numbered:
            self._give_numbered(*self._numbered.popleft())

    def _give_settled(self) -> None:
        while self._numbered:
            _, (latest, *_) = self._numbered[0]
            if not self._numberings.of(latest.question):
                return
            self._give_numbered(*self._numbered.popleft())

    def _give_numbered(self, row: _Row, answers: list[_Found]) -> None:
        question = answers[0].question
        numbering = self._numberings.of(question)
        try:
            if numbering is None and (word := first_in_doubt(question, _options_named(row))):
                raise ValueError(doubt(word, "?levels="))
            self._give(row, [answer._replace(question=answer.question.read_by(numbering)) for answer in answers])
        except ValueError as error:
            self._refuse(row.record, error)

    def _by_id(self, ids: set[str]) -> dict[str, list[Logged]]:
        found = self._reader.page(Where(ids=ids), None) if ids else []
        return {logged.decision.id: [logged] for logged in found}

    def _by_reference(self, references: set[str]) -> dict[str | None, list[Logged]]:
        """Each ticket's decisions, newest first."""
        if not references:
            return {}
        meant = {given: _as_first_written(given) for given in references}
        found: dict[str | None, list[Logged]] = {}
        for logged in self._reader.page(Where(references={*references, *meant.values()}), None):
            found.setdefault(logged.decision.reference, []).append(logged)
        for given, original in meant.items():
            found.setdefault(given, found.get(original, []))
        return found

    def _attach(self, row: _Row, candidates: list[Logged]) -> None:
        """To each decision that asked the question: the last message of a ticket is its easiest, and no fair sample."""
        answers = _find_answers(row.question, candidates)
        if not answers:
            reason = "the decision has no answer with options by that name; check `question`"
            self.unmatched.add(row, reason if candidates else "no such decision is in the log")
        elif answers[0].question.is_numbered:
            self._numberings.note(answers[0].question, _options_named(row))
            self._numbered.append((row, answers))
            self._give_settled()
        else:
            self._give(row, answers)

    def _give(self, row: _Row, answers: list[_Found]) -> None:
        latest, *earlier = answers
        label = self._label(row, latest)
        if conflict := self._conflict(label, latest):
            self.conflicting.add(row, conflict)
        self._keep(label)
        for answer in earlier:
            # The question may have had other options then.
            with suppress(ValueError):
                self._keep(self._label(row, answer))

    def _conflict(self, label: Label, answer: _Found) -> str | None:
        """Either changes the truth in a way that is easily missed. A source's correction of itself is no conflict."""
        earlier = self.labels.get(label.key)
        if earlier and earlier.option != label.option:
            return (
                f"it replaces {label_of(answer.question, earlier.option)!r} from an earlier row; "
                "if they are different people's, name their column in `source_column`"
            )
        for stored in answer.stored:
            current = self.labels.get(stored.key, stored)
            is_other_vote = current.question == label.question and current.source != label.source
            if is_other_vote and not stored.superseded and current.option not in (label.option, NO_VERDICT):
                return (
                    f"source {current.source!r} says {label_of(answer.question, current.option)!r}, and the majority "
                    "decides; to correct that label instead, send this one with that `source`"
                )
        return None

    def _label(self, row: _Row, answer: _Found) -> Label:
        fields = row.record.fields
        dist = read_dist(answer.question, _object(fields["dist"])) if "dist" in fields else None
        said = self._said(answer.decision)
        # A mere outcome cannot count for a decision from schema 0001, which therefore still awaits its review.
        is_in_sample = said != "other" and (said != "outcome" or answer.decision.run is not None)
        return Label(
            decision_id=answer.decision.id,
            question=sys.intern(answer.name),
            source=sys.intern(row.source),
            option=read_label(answer.question, fields["label"]),
            dist=dumps(dist).decode() if dist else None,
            loss=row.loss,
            random=is_in_sample,
            created_at=self._now,
            sampling=said,
        )

    def _said(self, decision: Decision) -> Said:
        """Only a decision that was drawn can be part of the audit sample."""
        if self._sampling is None or (self._sampling == "audit" and not decision.audit):
            return "outcome"
        return self._sampling

    def _keep(self, label: Label) -> None:
        self.labels[label.key] = label
        self.matched += 1

    def _refuse(self, record: Record, error: ValueError) -> None:
        self.problems.append(Problem((record.row,), plain(f"row {record.row}: {error}")))


def _as_first_written(reference: str) -> str:
    """A spreadsheet may have turned ticket 1042 into 1042.0, and a Mac may have split letters from their accents."""
    decimal = _DECIMAL_ID.fullmatch(reference)
    return decimal[1] if decimal else unicodedata.normalize("NFC", reference)


def _is_blank(record: Record) -> bool:
    """A ticket that is still open. A record with no such key, or with shares alone, is a mistake and is refused."""
    is_empty = "label" in record.keys and not str(record.fields.get("label", "")).strip()
    return is_empty and "dist" not in record.fields


def _read(record: Record) -> _Row:
    fields = record.fields
    if "decision_id" not in fields and "reference" not in fields:
        raise ValueError("give a `decision_id` or a `reference`")
    for name in ("question", "label"):
        if name not in fields:
            raise ValueError(f"`{name}` is missing or empty; fill it in, or remove the row")
    texts = {}
    for name in fields.keys() & {"decision_id", "reference", "source"}:
        try:
            texts[name] = read_reference(fields[name])
        except ValueError as error:
            raise ValueError(f"`{name}` {error}") from None
    has_loss = str(fields.get("loss", "")).casefold() not in MISSING
    return _Row(
        record=record,
        decision_id=texts.get("decision_id", "").lower() or None,
        reference=texts.get("reference"),
        question=plain(str(fields["question"])),
        source=source_key(texts.get("source", DEFAULT_SOURCE)),
        loss=read_loss(record.number("loss")) if has_loss else None,
    )


def _find_answers(wanted: str, candidates: list[Logged]) -> list[_Found]:
    """Newest first: by its exact name, else by the one name that differs only in spelling."""
    answers = [
        _Found(logged.decision, plain(served.name), answer.question, logged.labels)
        for logged in candidates
        for served, answer in logged.labelable()
    ]
    if exact := [answer for answer in answers if answer.name == wanted]:
        return exact
    alike = [answer for answer in answers if folded(answer.name) == folded(wanted)]
    names = {answer.name for answer in alike}
    if len(names) > 1:
        raise ValueError(f"{wanted!r} could mean any of the questions {sorted(names)}; write its name exactly")
    return alike


def _options_named(row: _Row) -> list[Any]:
    dist = _object(row.record.fields.get("dist"))
    return [row.record.fields["label"], *(dist if isinstance(dist, dict) else ())]


def _object(value: Any) -> Any:
    """A CSV cell holds its `dist` as JSON."""
    try:
        return loads(value.encode()) if isinstance(value, str) else value
    except ValueError:
        return value
