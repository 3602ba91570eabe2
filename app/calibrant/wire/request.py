"""What a request and a row have in common: questions, a state, a language, a segment and a reference."""

from collections.abc import Mapping, Sequence
from typing import Any

from calibrant.errors import Invalid, Place
from calibrant.wire.detection import detect
from calibrant.wire.jsontext import Json, dumps, plain
from calibrant.wire.language import normal_tag
from calibrant.wire.listed import Listed
from calibrant.wire.questions import Question, listed, read_question

LANGUAGE_FIELDS = ("language", "lang")
SEGMENT = "segment"
QUESTION_IDS = "question_ids"
LONGEST_REFERENCE = 256
# Past this, a float no longer holds every whole number.
_EXACT_FLOATS = 2**53


def questions_of(fields: Json) -> Json:
    questions = fields.get("questions")
    return questions if isinstance(questions, dict) else {}


def question_named(fields: Json, name: str) -> Question | None:
    """With its id, if it has one. None if there is no such question with probabilities."""
    asked = questions_of(fields).get(name)
    if type(asked) is Question:
        return asked
    ids = fields.get(QUESTION_IDS)
    question_id = ids.get(name) if ids else None
    return read_question(asked, fields, None if question_id is None else read_reference(question_id))


def read_questions(fields: Json) -> None:
    """Replace each question's object by what `question_named` makes of it, which all requests share.

    A request that waits for its upstream then holds none of its options.
    """
    questions = questions_of(fields)
    for name in questions:
        questions[name] = question_named(fields, name)
    if type(questions) is Listed:
        questions.given = []


def check_question_name(fields: Json, name: str, place: Place, field: str) -> None:
    questions = questions_of(fields)
    if name not in questions:
        raise Invalid.at(place, f"{field} names {name[:80]!r}, which is no question; use one of {listed(questions)}")


def check_question_ids(request: Json, within: Place = ()) -> None:
    """`within` is the place of the request's fields."""
    place = within and (*within, QUESTION_IDS)
    for name in read_question_ids(request.get(QUESTION_IDS), place):
        check_question_name(request, name, place and (*place, name), QUESTION_IDS)


def read_question_ids(ids: Any, place: Place = ()) -> Mapping[str, Any]:
    """For the field's value, which may be None."""
    if ids is None:
        return {}
    if not isinstance(ids, dict):
        raise Invalid.at(place, f'{QUESTION_IDS} must map the names of questions to ids, as in {{"team": "routing"}}')
    for name, question_id in ids.items():
        if question_id is not None:
            read_name(question_id, f"the id of {name[:80]!r} in {QUESTION_IDS}", place and (*place, name))
    return ids


def read_segment(value: Any, place: Place = ()) -> str | None:
    """A blank one is none."""
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    return read_name(value, SEGMENT, place)


def read_name(value: Any, what: str, place: Place) -> str:
    try:
        return read_reference(value)
    except ValueError as error:
        raise Invalid.at(place, f"{what} {error}") from None


def language_of(fields: Json, header: str | None = None) -> str:
    return _given_language(fields, header) or detect([fields.get("state")])[0]


def languages_of(requests: Sequence[tuple[Json, str | None]]) -> list[str]:
    """For each one's fields and header: the language that is given, else the one detected."""
    given = [_given_language(fields, header) for fields, header in requests]
    states = [fields.get("state") for (fields, _), tag in zip(requests, given, strict=True) if not tag]
    detected = iter(detect(states) if states else ())
    return [tag or next(detected) for tag in given]


def _given_language(fields: Json, header: str | None) -> str | None:
    """`auto` asks for detection."""
    for given in (*map(fields.get, LANGUAGE_FIELDS), header):
        if given is not None and (tag := normal_tag(given)) and tag != "auto":
            return tag
    return None


def state_length(state: Any) -> int:
    if state is None:
        return 0
    return len(state if isinstance(state, str) else dumps(state))


def read_reference(value: Any) -> str:
    """A caller's own id as the log keeps it. Raises ValueError."""
    if type(value) is float and value.is_integer() and abs(value) < _EXACT_FLOATS:
        value = int(value)
    text = str(value).strip() if type(value) in (str, int) else ""
    if not 0 < len(text) <= LONGEST_REFERENCE:
        raise ValueError(f"must be text or a whole number of 1 to {LONGEST_REFERENCE} characters")
    return plain(text)
