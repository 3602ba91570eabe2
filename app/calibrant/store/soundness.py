"""Whether a record from the spool is fit for the log. A damaged one would spoil every page that it is on."""

import math
import re
from typing import Any, get_args

from pydantic import ConfigDict, TypeAdapter

from calibrant.promises.kinds import topic_of
from calibrant.store.records import Decision, Entry
from calibrant.wire.answers import as_body
from calibrant.wire.jsontext import loads
from calibrant.wire.questions import TYPES, Question
from calibrant.wire.served import LANES, Layers, Note, Served

_ID = re.compile(r"[0-9a-f]{32}")
# The year 9000. Later times cannot be shown.
_LATEST_MOMENT = 2.2e11
_DECISION = TypeAdapter(Decision, config=ConfigDict(strict=True))
_LAYERS: TypeAdapter[Layers | None] = TypeAdapter(Layers | None)


def is_sound(entry: Entry, answers: list[Served]) -> bool:
    """May also raise what reading a value of the wrong shape does."""
    decision = entry.decision
    _DECISION.validate_python(decision)
    if decision.state is not None:
        loads(decision.state.encode())
    return (
        bool(_ID.fullmatch(decision.id))
        and 0 <= decision.created_at < _LATEST_MOMENT
        and _are_shares([decision.audit_rate or 0])
        and all(map(_is_sound_question, entry.questions))
        and all(map(_is_sound_answer, answers))
    )


def _is_sound_question(question: Question) -> bool:
    return (
        question.type in TYPES
        and all(type(text) is str for text in (question.key, *question.options))
        and question.ordered in range(len(question.options) + 1)
        and isinstance(question.asked, dict)
        and isinstance(question.modes, dict)
    )


def _is_sound_answer(served: Served) -> bool:
    if (
        type(served.name) is not str
        or type(served.group or "") is not str
        or served.note not in (None, *get_args(Note))
    ):
        return False
    if not served.answer:
        return True
    question, raw, raw_top = served.answer
    width = len(question.options)
    vectors = [vector for vector in (raw, served.probabilities, served.belief) if vector is not None]
    positions = [raw_top, served.top, *(served.members or ())]
    positions += [topic.option for key in served.grants if (topic := topic_of(key)) and topic.option is not None]
    as_body(question, raw, raw_top)
    _LAYERS.validate_python(served.layers)
    return (
        all(len(vector) == width and _are_weights(vector) for vector in vectors)
        and all(type(at) is int and 0 <= at < width for at in positions)
        and _are_shares([grant.level for grant in served.grants.values()])
        and served.automate in (None, True, False)
        and (served.turn is None or (served.turn.lane in LANES and all(type(each) is int for each in served.turn)))
    )


def _are_weights(values: list[Any]) -> bool:
    return all(type(value) in (int, float) and value >= 0 for value in values) and 0 < sum(values) < math.inf


def _are_shares(values: list[Any]) -> bool:
    return all(type(value) in (int, float) and 0 <= value <= 1 for value in values)
