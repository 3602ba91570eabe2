"""The log as rows that `fit` and JevOss read: raw answers, with the labels' majority as the target."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from calibrant.evidence.collect import collect
from calibrant.evidence.selection import Selection
from calibrant.rows.row import HAD_IMAGES
from calibrant.rows.targets import write_target
from calibrant.store.database import Database
from calibrant.store.decisions import Logged, Reader, Where
from calibrant.store.labels import labelled_answers, truths
from calibrant.wire.copies import fingerprint
from calibrant.wire.dialects import OPENAI, SYSTEMONE
from calibrant.wire.jsontext import Json, loads, plain
from calibrant.wire.labelled import CONTESTED, LabelledAnswer, Truth
from calibrant.wire.listed import with_names
from calibrant.wire.request import QUESTION_IDS, SEGMENT


@dataclass(frozen=True)
class Wanted:
    """With a `question`, only the answers of that name; with a `source`, only its labels.

    An answer whose sources tie has a target only with `contested`.
    """

    question: str | None = None
    source: str | None = None
    labelled_only: bool = True
    contested: bool = False


def export(database: Database, where: Where, wanted: Wanted) -> Iterator[Json]:
    # Labels are weighed by those around them, whatever their segment.
    answers = labelled_answers(database, replace(where, segment=None))
    weights = Weights(Selection(question=wanted.question, source=wanted.source).among(answers))
    return rows_of(database, where, weights, wanted)


def rows_of(database: Database, where: Where, weights: "Weights", wanted: Wanted) -> Iterator[Json]:
    reader = Reader(database, states=True)
    for logged in reader.scan_labelled(where) if wanted.labelled_only else reader.scan(where):
        row = _row(logged, wanted, weights)
        if wanted.labelled_only:
            _drop_unlabelled(row)
        if row["questions"]:
            yield _as_listed(row) if any(answer.question.is_listed for _, answer in logged.labelable()) else row


class Weights:
    """What the log makes of each label. A row cannot work that out, so it is told.

    The `evidence` may be weighed anew, as long as it keeps its order.
    """

    def __init__(self, answers: Iterable[LabelledAnswer]) -> None:
        self._place: dict[tuple[str, str], int] = {}
        self.evidence = collect(map(self._noted, answers))

    def given_to(self, truth: Truth, decision: str, name: str) -> Truth:
        """A label that has come since the weighing does not count yet."""
        at = self._place.get((decision, name))
        if at is None:
            return truth._replace(weight=0.0)
        evidence = self.evidence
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


def _as_listed(row: Json) -> Json:
    """In the shape of `/v1/decisions`."""
    row["input"] = row.pop("state")
    row["questions"] = with_names(row["questions"])
    row["response"]["answers"] = with_names(row["response"]["answers"])
    return row


def _copy_name(logged: Logged) -> str | None:
    """The same for decisions that asked the same about the same state, which an export may not hold."""
    keys = sorted(answer.question.identity for _, answer in logged.labelable())
    return logged.decision.fingerprint and fingerprint([logged.decision.fingerprint, keys])


def _row(logged: Logged, wanted: Wanted, weights: Weights) -> Json:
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
    if decision.has_images:
        row[HAD_IMAGES] = True
    if decision.segment:
        row[SEGMENT] = decision.segment
    truth_by_name = truths(logged.labels)
    for served, (question, raw, top) in logged.labelable():
        name = plain(served.name)
        if wanted.question not in (None, name):
            continue
        row |= question.modes
        row["questions"][served.name] = question.asked
        if question.id:
            row.setdefault(QUESTION_IDS, {})[served.name] = question.id
        body = (OPENAI if question.is_listed else SYSTEMONE).as_body(question, raw, top)
        if served.layers:
            body["x_activations"] = served.layers
        row["response"]["answers"][served.name] = body
        truth = truth_by_name[name].according_to(wanted.source) if name in truth_by_name else None
        if truth and (wanted.contested or truth.gold != CONTESTED):
            row["targets"][served.name] = write_target(question, weights.given_to(truth, decision.id, name))
    return row
