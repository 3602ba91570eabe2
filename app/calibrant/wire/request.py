"""Read a decision request: take out what is meant for Calibrant, and leave the rest for the upstream."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from python_multipart.multipart import parse_options_header

from calibrant.errors import Invalid, Place
from calibrant.settings import Limits
from calibrant.wire.jsontext import Json, dumps, loads, nests_deeper, plain
from calibrant.wire.language import detect, normal_tag
from calibrant.wire.served import Asks

LONGEST_REFERENCE = 256
_OURS = {
    "coverage": "calibrant-coverage",
    "max_error": "calibrant-max-error",
    "trust": "calibrant-trust",
    "reference": "calibrant-reference",
}


@dataclass(slots=True)
class DecisionRequest:
    """`fields` is the JSON object without our fields, and `body` what the upstream is sent."""

    fields: Json
    body: bytes
    multipart: bool
    asks: Asks
    reference: str | None
    language_header: str | None


def read_request(body: bytes, headers: Mapping[str, str], limits: Limits) -> DecisionRequest:
    """`headers` has lower-case names and Latin-1 values. A body field wins over its header."""
    content_type = headers.get("content-type", "")
    multipart = content_type[:10].lower() == "multipart/"
    start, end = _request_part(body, content_type) if multipart else (0, len(body))
    fields = read_object(body[start:end], limits)
    _check_sizes(fields.get("questions"), limits)
    before = len(fields)
    ours = {}
    for name, header in _OURS.items():
        if (value := fields.pop(name, None)) is not None:
            ours[name] = _checked(name, value, ("body", name))
        elif text := headers.get(header):
            ours[name] = _checked(name, _from_header(name, text), ("header", header))
    if len(fields) < before:
        body = body[:start] + dumps(fields) + body[end:]
    asks = Asks(ours.get("coverage"), ours.get("max_error"), ours.get("trust", False))
    return DecisionRequest(fields, body, multipart, asks, ours.get("reference"), headers.get("calibrant-language"))


def read_object(text: bytes, limits: Limits) -> Json:
    if nests_deeper(text, limits.max_nesting):
        raise Invalid.at(("body",), f"JSON is nested past the limit of {limits.max_nesting} (max_nesting); flatten it")
    try:
        fields = loads(text)
    except ValueError as error:
        raise Invalid.at(("body",), f"send valid JSON: {error}") from None
    if not isinstance(fields, dict):
        raise Invalid.at(("body",), "send a JSON object with `state` and `questions`")
    return fields


def language_of(fields: Json, header: str | None = None) -> str:
    """The language given with a request or a row, else the one detected. `auto` asks for detection."""
    for given in (fields.get("language"), fields.get("lang"), header):
        if given is not None and (tag := normal_tag(given)) and tag != "auto":
            return tag
    return detect(fields.get("state"))


def state_length(state: Any) -> int:
    return len(state) if isinstance(state, str) else 0 if state is None else len(dumps(state))


def read_reference(value: Any) -> str:
    """A caller's own id as the log keeps it. Raises ValueError."""
    if type(value) is float and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    if type(value) not in (str, int) or not 0 < len(text := str(value).strip()) <= LONGEST_REFERENCE:
        raise ValueError(f"must be text or a whole number of 1 to {LONGEST_REFERENCE} characters")
    return plain(text)


def read_level(value: Any) -> float:
    """A coverage or an error rate. Raises ValueError."""
    if type(value) is not float or not 0 < value < 1:
        raise ValueError("must be a number above 0 and below 1, such as 0.9 for 90%")
    return value


def _checked(name: str, value: Any, place: Place) -> Any:
    try:
        if name == "trust":
            if type(value) is not bool:
                raise ValueError("must be true or false")
            return value
        return read_reference(value) if name == "reference" else read_level(value)
    except ValueError as error:
        raise Invalid.at(place, f"{name} {error}") from None


def _from_header(name: str, text: str) -> Any:
    if name == "reference":
        return text.encode("latin-1").decode(errors="backslashreplace")
    if name == "trust":
        return {"true": True, "1": True, "false": False, "0": False}.get(text.lower())
    try:
        return float(text)
    except ValueError:
        return None


def _check_sizes(questions: Any, limits: Limits) -> None:
    """Only our own limits: whether a question is valid is for the upstream to say."""
    if not isinstance(questions, dict):
        return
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
    boundary = b"--" + parse_options_header(content_type)[1].get(b"boundary", b"")
    head = body.find(boundary)
    start = body.find(b"\r\n\r\n", head) + 4
    end = body.find(b"\r\n" + boundary, start)
    if head < 0 or start < 4 or end < 0 or b"name=request" not in body[head:start].replace(b'"', b""):
        raise Invalid.at(("body",), "a multipart request must begin with a part named `request` that holds the JSON")
    return start, end
