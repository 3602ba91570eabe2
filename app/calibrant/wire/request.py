"""What a request and a row have in common: questions, a state, a language and a reference."""

from collections.abc import Sequence
from typing import Any

from calibrant.wire.detection import detect
from calibrant.wire.jsontext import Json, dumps, plain
from calibrant.wire.language import normal_tag

LONGEST_REFERENCE = 256
# Past this, a float no longer holds every whole number.
_EXACT_FLOATS = 2**53


def questions_of(fields: Json) -> Json:
    questions = fields.get("questions")
    return questions if isinstance(questions, dict) else {}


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
    for given in (fields.get("language"), fields.get("lang"), header):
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
