"""Read a decision request: take out what is meant for Calibrant, and leave the rest for the upstream."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from python_multipart.multipart import parse_options_header

from calibrant.errors import Invalid, Place, TooLarge
from calibrant.promises.asks import ASK_FIELDS, TRUST, Asks, read_asks
from calibrant.settings import Limits
from calibrant.wire.copies import fingerprint, images_in
from calibrant.wire.jsontext import Json, dumps, loads
from calibrant.wire.request import questions_of, read_reference
from calibrant.wire.sizes import has_more_values, nests_deeper

_REFERENCE = "reference"
_LANGUAGE_HEADER = "calibrant-language"
_HEADER_BY_FIELD = {name: f"calibrant-{name.replace('_', '-')}" for name in (*ASK_FIELDS, _REFERENCE)}
_TRUTH_IN_HEADERS = {"true": True, "1": True, "false": False, "0": False}
_BLANK_LINE = b"\r\n\r\n"

OUR_HEADERS = (*_HEADER_BY_FIELD.values(), _LANGUAGE_HEADER)


@dataclass(slots=True)
class DecisionRequest:
    """`fields` is the JSON object without our fields, and `body` what the upstream is sent.

    `fingerprint` stands for the state and its images, in a request with no reference.
    """

    fields: Json
    body: bytes
    multipart: bool
    fingerprint: str | None
    asks: Asks
    reference: str | None
    language_header: str | None


def read_request(body: bytes, headers: Mapping[str, str], limits: Limits, secret: bytes) -> DecisionRequest:
    """`headers` has lower-case names and Latin-1 values. A body field wins over its header."""
    content_type = headers.get("content-type", "")
    multipart = content_type.lower().startswith("multipart/")
    start, end = _request_part(body, content_type) if multipart else (0, len(body))
    images = _other_parts(body[end:], content_type) if multipart else []
    fields = _read_object(body[start:end], limits)
    _check_sizes(questions_of(fields), limits)

    field_count = len(fields)
    ours = {}
    places: dict[str, Place] = {}
    for name, header in _HEADER_BY_FIELD.items():
        value = fields.pop(name, None)
        if value is not None:
            ours[name] = value
            places[name] = ("body", name)
        elif text := headers.get(header):
            ours[name] = _from_header(name, text)
            places[name] = ("header", header)
    if len(fields) < field_count:
        body = body[:start] + dumps(fields) + body[end:]
    asks = read_asks(ours, places)
    reference = _reference(ours[_REFERENCE], places[_REFERENCE]) if _REFERENCE in ours else None
    same_state = None if reference else fingerprint(fields.get("state"), images + images_in(fields), secret)
    return DecisionRequest(fields, body, multipart, same_state, asks, reference, headers.get(_LANGUAGE_HEADER))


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
        raise Invalid.at(("body",), "send a JSON object with `state` and `questions`")
    return fields


def _reference(value: Any, place: Place) -> str:
    try:
        return read_reference(value)
    except ValueError as error:
        raise Invalid.at(place, f"{_REFERENCE} {error}") from None


def _from_header(name: str, text: str) -> Any:
    """The value that the body's field would have. Text that spells none stays text, and is refused as such."""
    if name == _REFERENCE:
        return text.encode("latin-1").decode(errors="backslashreplace")
    if name == TRUST:
        return _TRUTH_IN_HEADERS.get(text.lower(), text)
    try:
        return float(text)
    except ValueError:
        return text


def _check_sizes(questions: Json, limits: Limits) -> None:
    """Only our own limits: whether a question is valid is for the upstream to say."""
    if len(questions) > limits.max_questions:
        message = f"more than the limit of {limits.max_questions} questions (max_questions); split the request"
        raise Invalid.at(("body", "questions"), message)
    for name, question in questions.items():
        criteria = question.get("criteria") if isinstance(question, dict) else None
        if isinstance(criteria, (dict, list)) and len(criteria) > limits.max_options:
            message = f"more than the limit of {limits.max_options} options (max_options); split the question"
            raise Invalid.at(("body", "questions", name, "criteria"), message)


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
