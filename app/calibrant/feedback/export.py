"""The log as rows that `fit` and JevOss read: raw answers, with the labels' majority as the target."""

from collections.abc import Iterator
from dataclasses import replace

from calibrant.evidence.collect import collect
from calibrant.evidence.selection import Selection
from calibrant.rows.targets import write_target
from calibrant.store.database import Database
from calibrant.store.decisions import Logged, Reader, Where
from calibrant.store.labels import labelled_answers, truths
from calibrant.wire.answers import as_body
from calibrant.wire.copies import fingerprint
from calibrant.wire.jsontext import Json, loads, plain
from calibrant.wire.labelled import CONTESTED, LabelledAnswer, Truth
from calibrant.wire.request import QUESTION_IDS, SEGMENT


def export(
    database: Database, where: Where, *, question: str | None, source: str | None, labelled_only: bool
) -> Iterator[Json]:
    """With a `question`, only the answers of that name; with a `source`, only its labels."""
    # Labels are weighed by those around them, whatever their segment.
    weights = _Weights(database, Selection(question=question, source=source), replace(where, segment=None))
    reader = Reader(database, states=True)
    for logged in reader.scan_labelled(where) if labelled_only else reader.scan(where):
        row = _row(logged, question, source, weights)
        if labelled_only:
            _drop_unlabelled(row)
        if row["questions"]:
            yield row


class _Weights:
    """What the log makes of each label. A row cannot work that out, so it is told."""

    def __init__(self, database: Database, selection: Selection, where: Where) -> None:
        self._place: dict[tuple[str, str], int] = {}
        self._evidence = collect(map(self._noted, selection.among(labelled_answers(database, where))))

    def given_to(self, truth: Truth, decision: str, name: str) -> Truth:
        """A label that has come since the weighing does not count yet."""
        at = self._place.get((decision, name))
        if at is None:
            return truth._replace(weight=0.0)
        evidence = self._evidence
        worth = float(evidence.worth[at])
        return truth._replace(weight=float(evidence.weight[at]) * worth, missing=float(evidence.missing[at]) * worth)

    def _noted(self, answer: LabelledAnswer) -> LabelledAnswer:
        self._place[answer.decision, answer.name] = len(self._place)
        return answer


def _drop_unlabelled(row: Json) -> None:
    """JevOss needs a target for every question of a row."""
    for name in row["questions"].keys() - row["targets"].keys():
        del row["questions"][name]
        del row["response"]["answers"][name]
        row.get(QUESTION_IDS, {}).pop(name, None)


def _copy_name(logged: Logged) -> str | None:
    """The same for decisions that asked the same about the same state, which an export may not hold."""
    keys = sorted(answer.question.identity for _, answer in logged.labelable())
    return logged.decision.fingerprint and fingerprint([logged.decision.fingerprint, keys])


def _row(logged: Logged, question_name: str | None, source: str | None, weights: "_Weights") -> Json:
    decision = logged.decision
    row: Json = {
        "id": decision.id,
        "item": decision.reference or _copy_name(logged) or decision.id,
        "lang": decision.language,
        "state": loads(decision.state.encode()) if decision.state else None,
        "state_length": decision.state_length,
        "questions": {},
        "targets": {},
        "response": {"model": decision.model, "answers": {}},
    }
    if decision.segment:
        row[SEGMENT] = decision.segment
    truth_by_name = truths(logged.labels)
    for served, (question, raw, top) in logged.labelable():
        name = plain(served.name)
        if question_name not in (None, name):
            continue
        row |= question.modes
        row["questions"][served.name] = question.asked
        if question.id:
            row.setdefault(QUESTION_IDS, {})[served.name] = question.id
        body = as_body(question, raw, top)
        if served.layers:
            body["x_activations"] = served.layers
        row["response"]["answers"][served.name] = body
        truth = truth_by_name[name].according_to(source) if name in truth_by_name else None
        if truth and truth.gold != CONTESTED:
            row["targets"][served.name] = write_target(question, weights.given_to(truth, decision.id, name))
    return row
