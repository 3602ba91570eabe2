"""Read a decision request: take out what is meant for Calibrant, and leave the rest for the upstream."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from python_multipart.multipart import parse_options_header

from calibrant.errors import Invalid, Place, TooLarge
from calibrant.promises.asks import ASK_FIELDS, TRUST, Asks, read_wishes
from calibrant.promises.kinds import KINDS
from calibrant.promises.recall import Recall
from calibrant.settings import Limits
from calibrant.wire.copies import fingerprint, images_in
from calibrant.wire.dialects import OPENAI, Dialect
from calibrant.wire.jsontext import Json, dumps, loads
from calibrant.wire.listed import named
from calibrant.wire.request import (
    LANGUAGE_FIELDS,
    QUESTION_IDS,
    SEGMENT,
    check_question_ids,
    question_named,
    questions_of,
    read_name,
    read_questions,
    read_segment,
)
from calibrant.wire.sizes import has_more_values, nests_deeper

_REFERENCE = "reference"
_LANGUAGE_HEADER = "calibrant-language"
_HEADER_PREFIX = "calibrant-"
_OUR_FIELDS = (*ASK_FIELDS, _REFERENCE, SEGMENT, QUESTION_IDS)
# A header holds one value, and these are always maps.
_ONLY_IN_BODY = {QUESTION_IDS, *(name for name, kind in KINDS.items() if kind.is_about_option)}
_FIELD_BY_HEADER = {_HEADER_PREFIX + name.replace("_", "-"): name for name in _OUR_FIELDS if name not in _ONLY_IN_BODY}
_BODY: Place = ("body",)
_TRUTH_IN_HEADERS = {"true": True, "1": True, "false": False, "0": False}
_BLANK_LINE = b"\r\n\r\n"
_MOST_KNOWN_ASKS = 256
_LONGEST_KNOWN_ASKS = 8000
_known_asks: dict[str, Asks] = {}

OUR_HEADERS = (*_FIELD_BY_HEADER, _LANGUAGE_HEADER)


@dataclass(slots=True)
class DecisionRequest:
    """`fields` is the JSON object as a row would have it, with its questions read. `body` is what the upstream is sent.

    `fingerprint` stands for the state and its images, in a request with no reference.
    """

    dialect: Dialect
    fields: Json
    body: bytes
    multipart: bool
    fingerprint: str | None
    asks: Asks
    reference: str | None
    language_header: str | None


def read_request(
    dialect: Dialect, body: bytes, headers: Mapping[str, str], limits: Limits, secret: bytes
) -> DecisionRequest:
    """`headers` has lower-case names and Latin-1 values. A body field wins over its header."""
    content_type = headers.get("content-type", "")
    multipart = content_type.lower().startswith("multipart/")
    start, end = _request_part(body, content_type) if multipart else (0, len(body))
    images = _other_parts(body[end:], content_type) if multipart else []
    fields = _read_object(body[start:end], limits)
    _check_sizes(fields.get("questions"), limits)

    field_count = len(fields)
    ours, places = _take_ours(fields, headers)
    # OpenAI's API has no field for the language.
    languages = {name: fields.pop(name) for name in LANGUAGE_FIELDS if name in fields} if dialect is OPENAI else {}
    if len(fields) < field_count:
        body = body[:start] + dumps(fields) + body[end:]
    if dialect is OPENAI:
        fields = named(fields | languages)
    if SEGMENT in ours:
        fields[SEGMENT] = read_segment(ours[SEGMENT], places[SEGMENT])
    if QUESTION_IDS in ours:
        fields[QUESTION_IDS] = ours[QUESTION_IDS]
        check_question_ids(fields, _BODY)
    read_questions(fields)
    asks = _read_asks(fields, ours, places)
    reference = read_name(ours[_REFERENCE], _REFERENCE, places[_REFERENCE]) if _REFERENCE in ours else None
    same_state = None if reference else fingerprint(fields.get("state"), images + images_in(fields), secret)
    return DecisionRequest(dialect, fields, body, multipart, same_state, asks, reference, headers.get(_LANGUAGE_HEADER))


def _take_ours(fields: Json, headers: Mapping[str, str]) -> tuple[Json, dict[str, Place]]:
    """By field, each value that is meant for Calibrant, and where it stood."""
    ours = {}
    places: dict[str, Place] = {}
    for header, text in headers.items():
        if not header.startswith(_HEADER_PREFIX) or header == _LANGUAGE_HEADER:
            continue
        name = _FIELD_BY_HEADER.get(header)
        if name is None:
            known = ", ".join(each.title() for each in OUR_HEADERS)
            raise Invalid.at(("header", header), f"there is no header {header.title()[:80]}; use one of {known}")
        if text:
            ours[name] = _from_header(name, text)
            places[name] = ("header", header)
    for name in _OUR_FIELDS:
        if (value := fields.pop(name, None)) is not None:
            ours[name] = value
            places[name] = ("body", name)
    return ours, places


def _read_asks(fields: Json, ours: Json, places: Mapping[str, Place]) -> Asks:
    """Callers repeat a few, so those are kept, under all that they depend on."""
    values = list(map(ours.get, ASK_FIELDS))
    recall = ours.get(Recall.name)
    recalled = [question_named(fields, name) for name in recall] if isinstance(recall, dict) else []
    key = repr((values, [*questions_of(fields)], [question and question.key for question in recalled]))
    asks = _known_asks.get(key)
    if asks is None:
        wishes = read_wishes(ours, places)
        wishes.check_names(fields, _BODY)
        asks = wishes.asks(fields, _BODY)
        if len(_known_asks) >= _MOST_KNOWN_ASKS:
            _known_asks.clear()
        if len(key) <= _LONGEST_KNOWN_ASKS:
            _known_asks[key] = asks
    return asks


def _read_object(text: bytes, limits: Limits) -> Json:
    if nests_deeper(text, limits.max_nesting):
        raise Invalid.at(("body",), f"JSON is nested past the limit of {limits.max_nesting} (max_nesting); flatten it")
    if has_more_values(text, limits.max_values):
        raise TooLarge(f"the body is past the limit of {limits.max_values} JSON values (max_values); send fewer")
    try:
        fields = loads(text)
    except ValueError as error:
        raise Invalid.at(("body",), f"send valid JSON: {error}") from None
    if not isinstance(fields, dict):
        raise Invalid.at(("body",), "send a JSON object with `questions`, and a `state` or an `input`")
    return fields


def _from_header(name: str, text: str) -> Any:
    """The value that the body's field would have. Text that spells none stays text, and is refused as such."""
    if name in (_REFERENCE, SEGMENT):
        return text.encode("latin-1").decode(errors="backslashreplace")
    if name == TRUST:
        return _TRUTH_IN_HEADERS.get(text.lower(), text)
    try:
        return float(text)
    except ValueError:
        return text


def _check_sizes(questions: Any, limits: Limits) -> None:
    """Only our own limits: whether a question is valid is for the upstream to say."""
    if not isinstance(questions, (dict, list)):
        return
    if len(questions) > limits.max_questions:
        message = f"more than the limit of {limits.max_questions} questions (max_questions); split the request"
        raise Invalid.at(("body", "questions"), message)
    fields = ("criteria",) if isinstance(questions, dict) else ("choices", "levels")
    for name, question in questions.items() if isinstance(questions, dict) else enumerate(questions):
        for field in fields:
            options = question.get(field) if isinstance(question, dict) else None
            if isinstance(options, (dict, list)) and len(options) > limits.max_options:
                message = f"more than the limit of {limits.max_options} options (max_options); split the question"
                raise Invalid.at(("body", "questions", name, field), message)


def _request_part(body: bytes, content_type: str) -> tuple[int, int]:
    """Where the JSON lies in a multipart body. It is spliced in place, so images are forwarded untouched."""
    boundary = _boundary(content_type)
    headers_start = body.find(boundary)
    headers_end = body.find(_BLANK_LINE, headers_start)
    start = headers_end + len(_BLANK_LINE)
    end = body.find(b"\r\n" + boundary, start)
    is_named_request = b"name=request" in body[headers_start:start].replace(b'"', b"")
    if min(headers_start, headers_end, end) < 0 or not is_named_request:
        raise Invalid.at(("body",), "a multipart request must begin with a part named `request` that holds the JSON")
    return start, end


def _other_parts(rest: bytes, content_type: str) -> list[bytes]:
    """The contents of the parts after the JSON, without their headers, whose names are new on every call."""
    parts = rest.split(b"\r\n" + _boundary(content_type))
    return [content for part in parts if (content := part.partition(_BLANK_LINE)[2])]


def _boundary(content_type: str) -> bytes:
    _, parameters = parse_options_header(content_type)
    return b"--" + parameters.get(b"boundary", b"")
