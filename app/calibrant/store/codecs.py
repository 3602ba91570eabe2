"""How records are laid out where they are stored. Only this file knows the positions.

Each layout is a JSON array. A later release may add positions at the end, and a reader skips those that it does not
know, so that replicas of two releases can share a database. Any other change needs a new version: a migration for the
answers, and a new SPOOL_VERSION for the spool.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from calibrant.store.records import Decision, Entry
from calibrant.wire.answers import Answer
from calibrant.wire.jsontext import dumps, loads
from calibrant.wire.questions import Question
from calibrant.wire.served import Grant, Layers, Note, Prediction, Served, Trust

SPOOL_VERSION = 1


class _AnswerV1(NamedTuple):
    """An answer in `decisions.answers`, from schema 0001. `question` is a key. `unmet` levels were asked in vain."""

    name: str
    question: str | None
    raw: list[float]
    raw_top: int
    probabilities: list[float] | None
    top: int
    group: str | None
    note: Note | None
    members: list[int] | None
    coverage: float | None
    automate: bool | None
    max_error: float | None
    expected_error: float | None
    trust: Trust | None
    unmet_coverage: float | None
    unmet_max_error: float | None
    layers: Layers | None
    verbatim: Any


_ANSWER_LENGTH = len(_AnswerV1._fields)
_DECISION_V1 = (
    "id",
    "created_at",
    "model",
    "language",
    "calibration_id",
    "reference",
    "audit",
    "labelable",
    "state_length",
    "answers",
    "state",
)


def encode_answers(answers: Iterable[Served], *, with_layers: bool) -> str:
    return dumps([_encode_answer(served, with_layers) for served in answers]).decode()


def _encode_answer(served: Served, with_layers: bool) -> tuple[Any, ...]:
    """In the order of _AnswerV1. A plain tuple, since this runs for every answer served."""
    answer = served.answer
    prediction = served.prediction
    coverage, unmet_coverage = _encode_grant(served.grants.get("coverage"))
    max_error, unmet_max_error = _encode_grant(served.grants.get("max_error"))
    return (
        served.name,
        answer.question.key if answer else None,
        answer.raw if answer else [],
        answer.top if answer else 0,
        served.probabilities,
        served.top,
        served.group,
        served.note,
        served.members,
        coverage,
        served.automate,
        max_error,
        prediction.expected_error if prediction else None,
        prediction.trust if prediction else None,
        unmet_coverage,
        unmet_max_error,
        served.layers if with_layers else None,
        served.verbatim,
    )


def _encode_grant(grant: Grant | None) -> tuple[float | None, float | None]:
    """The level that was promised, and the one that was asked for in vain."""
    if grant is None:
        return None, None
    return (grant.level, None) if grant.made else (None, grant.level)


class StoredAnswers:
    """A decision's answers as they were stored, which name their questions by key."""

    def __init__(self, text: str) -> None:
        self._answers = [_AnswerV1._make(fields[:_ANSWER_LENGTH]) for fields in loads(text.encode())]

    def question_keys(self) -> list[str]:
        return [stored.question for stored in self._answers if stored.question]

    def decode(self, questions: Mapping[str, Question]) -> list[Served]:
        return [_decode_answer(stored, questions.get(stored.question or "")) for stored in self._answers]


def _decode_answer(stored: _AnswerV1, question: Question | None) -> Served:
    grants = {}
    if level := stored.coverage or stored.unmet_coverage:
        grants["coverage"] = Grant(level, stored.coverage is not None)
    if level := stored.max_error or stored.unmet_max_error:
        grants["max_error"] = Grant(level, stored.max_error is not None)
    prediction = None
    if stored.trust and stored.expected_error is not None:
        prediction = Prediction(stored.expected_error, stored.trust)
    return Served(
        name=stored.name,
        answer=Answer(question, stored.raw, stored.raw_top) if question else None,
        probabilities=stored.probabilities,
        top=stored.top,
        group=stored.group,
        note=stored.note,
        grants=grants,
        members=stored.members,
        automate=stored.automate,
        prediction=prediction,
        layers=stored.layers,
        verbatim=stored.verbatim,
    )


def encode_entry(entry: Entry) -> bytes:
    """A line of the spool: [decision, questions]."""
    decision = [getattr(entry.decision, name) for name in _DECISION_V1]
    questions = [(each.key, each.type, each.options, each.ordered, each.wording) for each in entry.questions]
    return dumps([decision, questions]) + b"\n"


def decode_entry(line: bytes) -> Entry | None:
    """None if the line holds no entry that this release can read."""
    try:
        values, stored_questions, *_ = loads(line)
        decision = Decision(**dict(zip(_DECISION_V1, values, strict=False)))
        questions = [
            Question(key, question_type, tuple(options), ordered, wording)
            for key, question_type, options, ordered, wording, *_ in stored_questions
        ]
        # Once in the database, answers that cannot be read would spoil every page that they stand on.
        StoredAnswers(decision.answers)
    except (ValueError, TypeError, AttributeError, KeyError):
        return None
    keys = [decision.id, *(question.key for question in questions)]
    return Entry(decision, questions) if all(isinstance(key, str) for key in keys) else None


def is_whole(line: bytes) -> bool:
    """Whether a last line that lacks its ending was written to the end all the same."""
    try:
        loads(line)
    except ValueError:
        return False
    return True


def mentions(line: bytes, reference: str) -> bool:
    """Whether a line that cannot be read holds this reference as a value of its own."""
    return dumps(reference) in line
