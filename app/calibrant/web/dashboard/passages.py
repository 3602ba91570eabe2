"""A state as a person would want to read it: a chat by its turns, a record by its fields."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from calibrant.wire.jsontext import dumps
from calibrant.wire.markup import DATA_URL
from calibrant.wire.parts import content_of

# Bounds on a page's size.
_MOST_PASSAGES = 300
_MOST_CHARACTERS = 100_000
_CUT_SHORT = "[The rest is too long to show.]"
_IMAGE = "[An image]"
_WORDS_FOR_DIRECTION = 50
_OF_A_TURN = ("role", "content", "type")


class Passage(NamedTuple):
    heading: str
    lines: list[str]


def passages(state: Any) -> Iterator[Passage]:
    room = _MOST_CHARACTERS
    for count, (heading, text) in enumerate(_parts(state, ""), 1):
        yield Passage(heading, text[:room].splitlines())
        room -= len(text)
        if room < 0 or count == _MOST_PASSAGES:
            yield Passage("", [_CUT_SHORT])
            return


def direction(text: str) -> str:
    """That of most of its words. A browser goes by the first, and Arabic often opens with a Latin name."""
    letters = (next(filter(str.isalpha, word), None) for word in text.split(maxsplit=_WORDS_FOR_DIRECTION))
    kinds = Counter(map(unicodedata.bidirectional, filter(None, letters)))
    right_to_left = kinds["R"] + kinds["AL"]
    return "rtl" if right_to_left and right_to_left >= kinds["L"] else "ltr"


def _parts(value: Any, heading: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield heading, _IMAGE if DATA_URL.match(value) else value
    elif isinstance(value, list):
        for each in value:
            yield from _parts(each, heading)
    elif not isinstance(value, dict):
        yield heading, dumps(value).decode()
    elif isinstance(value.get("role"), str) and "content" in value:
        yield from _parts(value["content"], value["role"])
        yield from _parts({key: each for key, each in value.items() if key not in _OF_A_TURN}, value["role"])
    elif (content := content_of(value)) is not None:
        yield from _parts(list(content) or _IMAGE, heading or value["type"].replace("_", " "))
    else:
        for key, each in value.items():
            yield from _parts(each, f"{heading} · {key}" if heading else key)
