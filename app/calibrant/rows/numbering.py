"""Tell each row how the numbers among its scores' labels are meant."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from calibrant.errors import Invalid
from calibrant.rows.row import Row
from calibrant.rows.targets import NUMBERING_KEY, labels_in
from calibrant.wire.numbering import Numberings, doubt, first_in_doubt
from calibrant.wire.questions import NUMBERINGS, Numbering, Question


class _Target(NamedTuple):
    """One of a score whose levels are named by numbers."""

    name: str
    question: Question
    labels: list[Any]


def with_numbering(rows: Iterable[Row], given: Numbering | None) -> Iterator[Row]:
    """In their order. A row that is in doubt waits for a later one to settle it."""
    if given not in (None, *NUMBERINGS):
        raise Invalid.at((), f"levels must be {' or '.join(NUMBERINGS)}, not {given!r}")
    numberings = Numberings(given)
    waiting: deque[tuple[Row, list[_Target]]] = deque()
    for row in rows:
        targets = _numbered_targets(row)
        if not (targets or waiting):
            yield row
            continue
        for target in targets:
            try:
                numberings.note(target.question, target.labels)
            except ValueError as error:
                raise row.error(f"the label of {target.name!r}: {error}") from None
        waiting.append((row, targets))
        while waiting and all(numberings.of(target.question) for target in waiting[0][1]):
            yield _marked(*waiting.popleft(), numberings)
    for row, targets in waiting:
        yield _marked(row, targets, numberings)


def _numbered_targets(row: Row) -> list[_Target]:
    """Those that do not say their numbering themselves."""
    found = []
    for name, target in (row.fields.get("targets") or {}).items():
        question = row.numbered_score(name)
        if question and not (isinstance(target, dict) and NUMBERING_KEY in target):
            found.append(_Target(name, question, labels_in(target)))
    return found


def _marked(row: Row, targets: list[_Target], numberings: Numberings) -> Row:
    for name, question, labels in targets:
        numbering = numberings.of(question)
        if numbering is None and (word := first_in_doubt(question, labels)):
            raise row.error(f"the label of {name!r}: {doubt(word, '--levels ')}")
        target = row.fields["targets"][name]
        fields = target if isinstance(target, dict) else {"label": target}
        row.fields["targets"] = row.fields["targets"] | {name: fields | {NUMBERING_KEY: numbering}}
    return row
