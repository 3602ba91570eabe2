"""The log as rows that `fit` and JevOss read: raw answers, with the labels' majority as the target."""

from collections.abc import Iterator

from calibrant.store.database import Database
from calibrant.store.decisions import Logged, Reader
from calibrant.store.labels import Selection, truths
from calibrant.wire.answers import as_body
from calibrant.wire.jsontext import Json, loads, plain
from calibrant.wire.labelled import CONTESTED, Truth
from calibrant.wire.questions import Question


def export(database: Database, selection: Selection, *, labelled_only: bool) -> Iterator[Json]:
    reader = Reader(database, states=True)
    for logged in (reader.scan_labelled if labelled_only else reader.scan)(selection.where):
        row = _row(logged, selection)
        if row["targets" if labelled_only else "questions"]:
            yield row


def _row(logged: Logged, selection: Selection) -> Json:
    decision, known = logged.decision, truths(logged.labels, selection.source)
    row: Json = {"id": decision.id, "item": decision.item, "lang": decision.language}
    row |= {"state": loads(decision.state.encode()) if decision.state else None, "state_length": decision.state_length}
    row |= {"questions": {}, "targets": {}, "response": {"model": decision.model, "answers": {}}}
    for served, question in logged.answers:
        if question and selection.question in (None, name := plain(served.name)):
            row |= question.modes
            row["questions"][served.name] = question.asked
            body = row["response"]["answers"][served.name] = as_body(question, served.raw, served.raw_top)
            if served.activations:
                body["x_activations"] = served.activations
            if (truth := known.get(name)) and truth.gold != CONTESTED:
                row["targets"][served.name] = _target(question, truth)
    return row


def _target(question: Question, truth: Truth) -> Json:
    target: Json = {"label": question.options[truth.gold]}
    if truth.dist:
        target["dist"] = dict(zip(question.options, truth.dist, strict=True))
    if truth.loss is not None:
        target["loss"] = truth.loss
    if truth.sources:
        target["sources"] = {source: question.options[option] for source, option in truth.sources.items()}
    if not truth.random:
        target["random"] = False
    return target
