"""The log as rows that `fit` and JevOss read: raw answers, with the labels' majority as the target."""

from collections.abc import Iterator

from calibrant.rows.targets import write_target
from calibrant.store.database import Database
from calibrant.store.decisions import Logged, Reader, Where
from calibrant.store.labels import truths
from calibrant.wire.answers import as_body
from calibrant.wire.jsontext import Json, loads, plain
from calibrant.wire.labelled import CONTESTED


def export(
    database: Database, where: Where, *, question: str | None, source: str | None, labelled_only: bool
) -> Iterator[Json]:
    """With a `question`, only the answers of that name; with a `source`, only its labels."""
    reader = Reader(database, states=True)
    for logged in reader.scan_labelled(where) if labelled_only else reader.scan(where):
        row = _row(logged, question, source)
        if row["targets"] or (row["questions"] and not labelled_only):
            yield row


def _row(logged: Logged, question_name: str | None, source: str | None) -> Json:
    decision = logged.decision
    row: Json = {
        "id": decision.id,
        "item": decision.item,
        "lang": decision.language,
        "state": loads(decision.state.encode()) if decision.state else None,
        "state_length": decision.state_length,
        "questions": {},
        "targets": {},
        "response": {"model": decision.model, "answers": {}},
    }
    truth_by_name = truths(logged.labels)
    for served, (question, raw, top) in logged.labelable():
        name = plain(served.name)
        if question_name not in (None, name):
            continue
        row |= question.modes
        row["questions"][served.name] = question.asked
        body = as_body(question, raw, top)
        if served.layers:
            body["x_activations"] = served.layers
        row["response"]["answers"][served.name] = body
        truth = truth_by_name[name].according_to(source) if name in truth_by_name else None
        if truth and truth.gold != CONTESTED:
            row["targets"][served.name] = write_target(question, truth)
    return row
