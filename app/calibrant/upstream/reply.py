"""An HTTP reply, and the decision in one."""

from typing import NamedTuple

from calibrant.errors import BadUpstream
from calibrant.wire.dialects import Dialect
from calibrant.wire.jsontext import Json, loads
from calibrant.wire.sizes import has_more_values, nests_deeper

Headers = list[tuple[str, str]]

_DEEPEST = 220


class Reply(NamedTuple):
    """Header names are in lower case, and values in Latin-1, which keeps every byte."""

    status: int
    headers: Headers
    body: bytes


class Unreadable(BadUpstream):
    """The upstream answered, with something that cannot be used."""


def read_reply(body: bytes, max_values: int, dialect: Dialect) -> Json:
    """The body of a 200 to a decision."""
    if has_more_values(body, max_values):
        raise Unreadable(f"the upstream's reply is past the limit of {max_values} JSON values (max_values)")
    try:
        response = None if nests_deeper(body, _DEEPEST) else loads(body)
    except ValueError:
        response = None
    if not isinstance(response, dict) or not isinstance(response.get("answers"), dialect.answers_are):
        raise Unreadable(
            f"the upstream answered 200 without the `answers` of {dialect.path}; check that its URL is right"
        )
    return response
