"""Take in labels: match each to its answer, check them all, and only then store any."""

import re
import time
from collections.abc import Iterator
from itertools import islice
from typing import Any, Literal, NamedTuple, TypeAlias

from pydantic import BaseModel, Field

from calibrant.calibration.file import MOST_PROBLEMS
from calibrant.errors import Invalid, Problem
from calibrant.store.database import Database
from calibrant.store.decisions import PAGE, Logged, Reader, Where
from calibrant.store.labels import has_skewed_labels, store_labels
from calibrant.store.records import Decision, Label
from calibrant.wire.jsontext import dumps, loads, plain
from calibrant.wire.labelled import read_dist, read_loss, source_key
from calibrant.wire.questions import Question, folded
from calibrant.wire.records import Record, read_records
from calibrant.wire.request import read_reference

Declared: TypeAlias = Literal["random", "audit", "other"] | None

DEFAULT_SOURCE = "default"
# A choice: at the usual audit rate of 5%, five corrections all land in the audit sample once in three million times.
_BEYOND_CHANCE = 5
_DECIMAL_ID = re.compile(r"([0-9]+)[.,]00?")


class Unmatched(BaseModel):
    row: int
    decision_id: str | None
    reference: str | None
    question: str
    reason: str


class Receipt(BaseModel):
    accepted: int = Field(description="Labels that were new, or corrected an earlier one")
    unchanged: int = Field(description="Labels that were known already, or that a later row replaced")
    unmatched: list[Unmatched] = Field(description="Rows for which the log has no answer")
    random: bool = Field(description="Whether these labels count as a random sample")


class _Row(NamedTuple):
    record: Record
    decision_id: str | None
    reference: str | None
    question: str
    source: str
    loss: float | None


class _Found(NamedTuple):
    """The answer that a row is about."""

    decision: Decision
    name: str
    question: Question


def upload(database: Database, content: bytes, *, sampling: Declared, dry_run: bool) -> Receipt:
    needed = (("decision_id", "reference"), ("question",), ("label",))
    records = read_records(content, "labels", needed, ("source", "loss", "dist"))
    return submit(database, records, sampling=sampling, dry_run=dry_run)


def submit(database: Database, records: Iterator[Record], *, sampling: Declared, dry_run: bool) -> Receipt:
    matcher = _Matcher(database, audited_only=sampling == "audit")
    while len(matcher.problems) < MOST_PROBLEMS and (batch := list(islice(records, PAGE))):
        matcher.match(batch)
    if matcher.problems:
        raise Invalid(sorted(matcher.problems)[:MOST_PROBLEMS])
    random = sampling != "other" if sampling else _came_through_audit(database, matcher)
    ordered = [label._replace(random=random) for _, label in sorted(matcher.labels.items())]
    accepted = store_labels(database, ordered, demote=sampling == "other", dry_run=dry_run)
    return Receipt(accepted=accepted, unchanged=matcher.matched - accepted, unmatched=matcher.unmatched, random=random)


def _came_through_audit(database: Database, matcher: "_Matcher") -> bool:
    """Whether undeclared labels touch the audit sample alone, and not by chance, as a lone correction may."""
    if not (matcher.labels and matcher.only_audited):
        return False
    decisions = {label.decision_id for label in matcher.labels.values()}
    sources = {label.source for label in matcher.labels.values()}
    return len(decisions) >= _BEYOND_CHANCE or not has_skewed_labels(database, sources)


class _Matcher:
    def __init__(self, database: Database, *, audited_only: bool) -> None:
        self._audited_only = audited_only
        self._reader = Reader(database, with_labels=False)
        self._now = time.time()
        self.labels: dict[tuple[str, str, str], Label] = {}
        self.unmatched: list[Unmatched] = []
        self.problems: list[Problem] = []
        self.matched = 0
        self.only_audited = True

    def match(self, records: list[Record]) -> None:
        rows = []
        for record in records:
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

    def _by_id(self, ids: set[str]) -> dict[str, list[Logged]]:
        found = self._reader.page(Where(ids=ids), None) if ids else []
        return {logged.decision.id: [logged] for logged in found}

    def _by_reference(self, references: set[str]) -> dict[str | None, list[Logged]]:
        """Each ticket's decisions, newest first."""
        if not references:
            return {}
        # A spreadsheet may have turned ticket 1042 into 1042.0.
        meant = {given: match[1] for given in references if (match := _DECIMAL_ID.fullmatch(given))}
        found: dict[str | None, list[Logged]] = {}
        for logged in self._reader.page(Where(references={*references, *meant.values()}), None):
            found.setdefault(logged.decision.reference, []).append(logged)
        for given, whole_number in meant.items():
            found.setdefault(given, found.get(whole_number, []))
        return found

    def _attach(self, row: _Row, candidates: list[Logged]) -> None:
        candidates = [each for each in candidates if each.decision.audit or not self._audited_only]
        answer = _find_answer(row.question, candidates)
        if answer is None:
            reason = "the decision has no answer with options by that name; check `question`"
            place = "audit sample" if self._audited_only else "log"
            self.unmatched.append(
                Unmatched(
                    row=row.record.row,
                    decision_id=row.decision_id,
                    reference=row.reference,
                    question=row.question,
                    reason=reason if candidates else f"no such decision is in the {place}",
                )
            )
            return
        fields = row.record.fields
        dist = read_dist(answer.question, _object(fields["dist"])) if "dist" in fields else None
        label = Label(
            decision_id=answer.decision.id,
            question=answer.name,
            source=row.source,
            option=answer.question.option_for(fields["label"]),
            dist=dumps(dist).decode() if dist else None,
            loss=row.loss,
            random=False,
            created_at=self._now,
        )
        self.labels[label.key] = label
        self.matched += 1
        self.only_audited &= answer.decision.audit

    def _refuse(self, record: Record, error: ValueError) -> None:
        self.problems.append(Problem((record.row,), plain(f"row {record.row}: {error}")))


def _read(record: Record) -> _Row:
    fields = record.fields
    if "decision_id" not in fields and "reference" not in fields:
        raise ValueError("give a `decision_id` or a `reference`")
    for name in ("question", "label"):
        if name not in fields:
            raise ValueError(f"`{name}` is empty; fill it in, or remove the row")
    texts = {}
    for name in fields.keys() & {"decision_id", "reference", "source"}:
        try:
            texts[name] = read_reference(fields[name])
        except ValueError as error:
            raise ValueError(f"`{name}` {error}") from None
    return _Row(
        record=record,
        decision_id=texts.get("decision_id", "").lower() or None,
        reference=texts.get("reference"),
        question=plain(str(fields["question"])),
        source=source_key(texts.get("source", DEFAULT_SOURCE)),
        loss=read_loss(record.number("loss")) if "loss" in fields else None,
    )


def _find_answer(wanted: str, candidates: list[Logged]) -> _Found | None:
    """In the latest decision that asked it: by its exact name, else by the one name that differs only in spelling."""
    answers = [
        _Found(logged.decision, plain(served.name), answer.question)
        for logged in candidates
        for served, answer in logged.labelable()
    ]
    if exact := next((answer for answer in answers if answer.name == wanted), None):
        return exact
    alike = [answer for answer in answers if folded(answer.name) == folded(wanted)]
    names = {answer.name for answer in alike}
    if len(names) > 1:
        raise ValueError(f"{wanted!r} could mean any of the questions {sorted(names)}; write its name exactly")
    return alike[0] if alike else None


def _object(value: Any) -> Any:
    """A CSV cell holds its `dist` as JSON."""
    try:
        return loads(value.encode()) if isinstance(value, str) else value
    except ValueError:
        return value
