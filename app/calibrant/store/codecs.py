"""How records are laid out where they are stored. Only this file knows the positions.

Each layout is a JSON array. A later release may add positions at the end, and a reader skips those that it does not
know, so that replicas of two releases can share a database. Any other change needs a new version: a migration for the
answers, and a new SPOOL_VERSION for the spool.
"""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from calibrant.store.records import Decision, Entry
from calibrant.store.soundness import is_sound
from calibrant.wire.answers import Answer
from calibrant.wire.jsontext import dumps, loads
from calibrant.wire.questions import Question
from calibrant.wire.served import Grant, Prediction, Served, Turn

SPOOL_VERSION = 1
_BETWEEN_RECORDS = re.compile(rb'\0+|(?=\[\["[0-9a-f]{32}",)')


# An answer in `decisions.answers` had these positions in schema 0001, and now has its turn, mark and belief after them.
# Any further grants come last, each as [the key of its topic, its level, whether it was made].
_ANSWER_LENGTH = 18
_TURN_LENGTH = len(Turn._fields)
_QUESTION_KEY_AT = 1
_GRANTS_WITH_POSITIONS = frozenset(("coverage", "max_error"))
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
    # From schema 0002.
    "audit_rate",
    "run",
    "fingerprint",
    # From schema 0004.
    "segment",
    # From schema 0006.
    "has_images",
)


def encode_answers(answers: Iterable[Served], *, with_layers: bool) -> str:
    return dumps([_encode_answer(served, with_layers) for served in answers]).decode()


def _encode_answer(served: Served, with_layers: bool) -> tuple[Any, ...]:
    answer = served.answer
    prediction = served.prediction
    coverage, unmet_coverage = _encode_grant(served.grants.get("coverage"))
    max_error, unmet_max_error = _encode_grant(served.grants.get("max_error"))
    fields = (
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
        served.turn and tuple(served.turn),
        served.mark,
        served.belief,
    )
    if _GRANTS_WITH_POSITIONS.issuperset(served.grants):
        return fields
    further = [(key, each.level, each.made) for key, each in served.grants.items() if key not in _GRANTS_WITH_POSITIONS]
    return *fields, further


def _encode_grant(grant: Grant | None) -> tuple[float | None, float | None]:
    """The level that was promised, and the one that was asked for in vain."""
    if grant is None:
        return None, None
    return (grant.level, None) if grant.made else (None, grant.level)


class StoredAnswers:
    """A decision's answers as they were stored, which name their questions by key."""

    def __init__(self, text: str) -> None:
        self._answers: list[list[Any]] = loads(text.encode())

    def question_keys(self) -> list[str]:
        return [fields[_QUESTION_KEY_AT] for fields in self._answers if fields[_QUESTION_KEY_AT]]

    def decode(self, questions: Mapping[str, Question]) -> list[Served]:
        return [_decode_answer(fields, questions) for fields in self._answers]


def _decode_answer(fields: list[Any], questions: Mapping[str, Question]) -> Served:
    (
        name,
        question_key,
        raw,
        raw_top,
        probabilities,
        top,
        group,
        note,
        members,
        coverage,
        automate,
        max_error,
        expected_error,
        trust,
        unmet_coverage,
        unmet_max_error,
        layers,
        verbatim,
    ) = fields[:_ANSWER_LENGTH]
    question = questions.get(question_key)
    answer = Answer(question, raw, raw_top) if question else None
    scope = None
    grants = {}
    if coverage or unmet_coverage:
        grants["coverage"] = _decode_grant(coverage, unmet_coverage)
    if max_error or unmet_max_error:
        grants["max_error"] = _decode_grant(max_error, unmet_max_error)
    prediction = Prediction(expected_error, trust) if trust else None
    served = Served(
        name, answer, probabilities, top, group, scope, note, grants, members, automate, prediction, layers, verbatim
    )
    turn, served.mark, served.belief, further_grants, *_ = *fields[_ANSWER_LENGTH:], None, None, None, None
    if further_grants:
        grants |= {key: Grant(level, made) for key, level, made, *_ in further_grants}
    if turn:
        served.turn = Turn._make(turn[:_TURN_LENGTH])
    return served


@lru_cache(maxsize=256)
def _decode_grant(promised: float | None, unmet: float) -> Grant:
    return Grant(promised, made=True) if promised else Grant(unmet, made=False)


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
        entry = Entry(decision, questions)
        stored = StoredAnswers(decision.answers)
        by_key = {question.key: question for question in questions}
        has_its_questions = by_key.keys() >= set(stored.question_keys())
        return entry if has_its_questions and is_sound(entry, stored.decode(by_key)) else None
    except (ValueError, TypeError, AttributeError, LookupError, ArithmeticError):
        return None


def records_in(damaged: bytes) -> list[bytes]:
    """Each as a line. Damage to a line's end joins it to the next, and a lost block of the disk reads as zeros."""
    return [part.rstrip(b"\n") + b"\n" for part in _BETWEEN_RECORDS.split(damaged) if part.strip()]


def is_whole(line: bytes) -> bool:
    """Whether a last line that lacks its ending was written to the end all the same."""
    try:
        loads(line)
    except ValueError:
        return False
    return True


def mentions(line: bytes, reference: str) -> bool:
    """Whether a line holds this reference as a value of its own."""
    return dumps(reference) in line
