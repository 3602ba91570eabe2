"""What an upload of labels is answered with."""

from collections.abc import Collection, Iterator

import numpy as np
from pydantic import BaseModel, Field

from calibrant.evidence.collect import collect
from calibrant.evidence.columns import Evidence
from calibrant.evidence.counting import WHY_NOT, not_counted, weighted
from calibrant.store.database import Database
from calibrant.store.decisions import Where
from calibrant.store.labels import decision_from_end, labelled_answers, widened
from calibrant.wire.labelled import LabelledAnswer

# Enough labels on either side of an upload to judge the stretches at its ends, even among several questions.
_NEIGHBOURS = 1000
_LATEST = 3000
MOST_LISTED = 100


class Remark(BaseModel):
    """A row that did not do what its sender may expect."""

    row: int
    decision_id: str | None
    reference: str | None
    question: str
    reason: str


class NotCounted(BaseModel):
    reason: str = Field(description="incomplete, unchecked, skewed, marked or earlier")
    answers: int
    message: str


class Counted(BaseModel):
    """How labelled answers stand now. Later labels can complete a stretch, and so make its earlier ones count."""

    answers: int
    items: int = Field(default=0, description="The tickets that those answers are about")
    not_counted: list[NotCounted]


class Receipt(BaseModel):
    accepted: int = Field(description="Labels that were new, or corrected an earlier one. A row may label several")
    unchanged: int = Field(description="Labels that were known already, or that a later row replaced")
    blank: int = Field(description="Rows that were skipped, since their label is empty")
    unmatched_count: int = Field(description="Rows for which the log has no answer")
    unmatched: list[Remark] = Field(description=f"The first {MOST_LISTED} of those")
    conflicting_count: int = Field(description="Rows that contradict an earlier row, or another source's label")
    conflicting: list[Remark] = Field(description=f"The first {MOST_LISTED} of those")
    counted: Counted | None = Field(description="Of the answers that this upload labels; null for a dry run")
    random: bool = Field(description="Whether all of them count; for a dry run, whether they were declared a sample")


def counted_among(database: Database, labelled: Collection[tuple[str, str]]) -> Counted:
    """For these pairs of a decision and a question's name."""
    if not labelled:
        return Counted(answers=0, not_counted=[])
    ids = [decision for decision, _ in labelled]
    is_wanted = []

    def neighbourhood() -> Iterator[LabelledAnswer]:
        for answer in labelled_answers(database, widened(database, min(ids), max(ids), _NEIGHBOURS)):
            is_wanted.append((answer.decision, answer.name) in labelled)
            yield answer

    evidence = collect(neighbourhood())
    return _counted(evidence.take(np.array(is_wanted, np.bool_)))


def counted_lately(database: Database) -> Counted:
    return _counted(collect(labelled_answers(database, Where(after=decision_from_end(database, _LATEST)))))


def _counted(evidence: Evidence) -> Counted:
    reasons = [
        NotCounted(reason=standing.name.lower(), answers=count, message=WHY_NOT[standing])
        for standing, count in not_counted(evidence).items()
    ]
    counting = weighted(evidence)
    return Counted(answers=len(counting), items=counting.items, not_counted=reasons)
