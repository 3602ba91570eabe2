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
from calibrant.store.records import Label
from calibrant.wire.jsontext import dumps, loads, plain
from calibrant.wire.labelled import read_dist, read_loss
from calibrant.wire.questions import Question, folded
from calibrant.wire.records import Record, read_records
from calibrant.wire.request import read_reference

Declared: TypeAlias = Literal["random", "audit", "other"] | None

DEFAULT_SOURCE = "default"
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


class _Given(NamedTuple):
    record: Record
    decision_id: str | None
    reference: str | None
    question: str
    source: str
    loss: float | None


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
    decisions, _, sources = map(set, zip(*matcher.labels, strict=True))
    return len(decisions) >= _BEYOND_CHANCE or not has_skewed_labels(database, sources)


class _Matcher:
    def __init__(self, database: Database, *, audited_only: bool) -> None:
        self._audited_only = audited_only
        self._reader, self._now = Reader(database, with_labels=False), time.time()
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
        # By id or by reference, the candidate decisions, newest first.
        found: dict[tuple[str | None, str | None], list[Logged]] = {}
        if ids := {row.decision_id for row in rows if row.decision_id}:
            found |= {(each.decision.id, None): [each] for each in self._reader.page(Where(ids=ids), None)}
        if references := {row.reference for row in rows if row.reference and not row.decision_id}:
            # A spreadsheet may have turned ticket 1042 into 1042.0.
            whole = {each: match[1] for each in references if (match := _DECIMAL_ID.fullmatch(each))}
            for each in self._reader.page(Where(references={*references, *whole.values()}), None):
                found.setdefault((None, each.decision.reference), []).append(each)
            found = {(None, given): found.get((None, meant), []) for given, meant in whole.items()} | found
        for row in rows:
            try:
                self._attach(row, found.get((row.decision_id, None if row.decision_id else row.reference), []))
            except ValueError as error:
                self._refuse(row.record, error)

    def _attach(self, row: _Given, candidates: list[Logged]) -> None:
        candidates = [each for each in candidates if each.decision.audit or not self._audited_only]
        if (answer := _find_answer(row.question, candidates)) is None:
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
        logged, name, question = answer
        fields = row.record.fields
        dist = dumps(read_dist(question, _object(fields["dist"]))).decode() if "dist" in fields else None
        key = logged.decision.id, name, row.source
        self.labels[key] = Label(*key, question.option_for(fields["label"]), dist, row.loss, False, self._now)
        self.matched += 1
        self.only_audited &= logged.decision.audit

    def _refuse(self, record: Record, error: ValueError) -> None:
        self.problems.append(Problem((record.row,), plain(f"row {record.row}: {error}")))


def _read(record: Record) -> _Given:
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
    return _Given(
        record,
        texts.get("decision_id", "").lower() or None,
        texts.get("reference"),
        plain(str(fields["question"])),
        texts.get("source", DEFAULT_SOURCE).casefold(),
        read_loss(record.number("loss")) if "loss" in fields else None,
    )


def _find_answer(wanted: str, candidates: list[Logged]) -> tuple[Logged, str, Question] | None:
    """In the latest decision that asked it: by its exact name, else by the one name that differs only in spelling."""
    answers = [
        (each, plain(served.name), question) for each in candidates for served, question in each.answers if question
    ]
    if exact := next((answer for answer in answers if answer[1] == wanted), None):
        return exact
    alike = [answer for answer in answers if folded(answer[1]) == folded(wanted)]
    if len(names := {name for _, name, _ in alike}) > 1:
        raise ValueError(f"{wanted!r} could mean any of the questions {sorted(names)}; write its name exactly")
    return alike[0] if alike else None


def _object(value: Any) -> Any:
    """A CSV cell holds its `dist` as JSON."""
    try:
        return loads(value.encode()) if isinstance(value, str) else value
    except ValueError:
        return value
