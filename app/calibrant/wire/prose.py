"""The words of a state: what its author wrote, without markup or quoted mail, in one spelling.

Fitted files depend on these words, so a change to them needs a new format. The work is bounded for any state.
"""

import html
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import filterfalse, islice
from typing import Any

from calibrant.wire.markup import DATA_URL, MARKUP, body_start, unquoted
from calibrant.wire.parts import content_of, is_of_tool
from calibrant.wire.strings import texts

# The characters that are read. A ticket says what it is about early, and more would cost every decision time.
LONGEST = 1000
# Bounds on the work: texts kept, their characters with markup, and their words.
_MOST_TEXTS = 40
_MOST_MARKUP = 10_000
_MOST_WORDS = LONGEST // 3
# The roles in a chat that speak for the application, the same in every ticket.
_STANDING_ROLES = ("system", "developer")

# Long numbers are ids, dates and accounts. They differ every time, and are nobody's business.
_LONG_NUMBER = re.compile(r"\d{4,}")
# Chinese and Japanese have no spaces, so each character is a word. Elsewhere a word is whatever lies between spaces
# and punctuation, since `\w` would cut Indic words at every vowel sign.
_IDEOGRAPHS = r"\u3040-\u30ff\u3400-\u9fff"
_SEPARATORS = r"\s\x00-\x2f\x3a-\x40\x5b-\x60\x7b-\xbf\u060c\u061f\u0964\u2000-\u206f\u3000-\u303f"
_WORD = re.compile(rf"[^{_SEPARATORS}{_IDEOGRAPHS}]+|[{_IDEOGRAPHS}]")


def words_of(state: Any) -> str:
    """With one space between them. The texts of a structured state share the room, the short ones whole."""
    written = islice(filterfalse(DATA_URL.match, texts(state, _latest_turn_first, _values)), _MOST_TEXTS)
    bodies = _cut_to_share([text[body_start(text) :] for text in written], _MOST_MARKUP)
    text = " ".join(_cut_to_share(list(map(_plain, bodies)), LONGEST - len(bodies)))
    spelt_alike = unicodedata.normalize("NFKC", html.unescape(text))[:LONGEST].casefold()
    return " ".join(_WORD.findall(_LONG_NUMBER.sub("0", spelt_alike)))[:LONGEST].rstrip()


def _latest_turn_first(values: list[Any]) -> Iterator[Any]:
    is_chat = bool(values) and (_is_turn(values[0]) or is_of_tool(values[0]))
    return map(_said, reversed(values)) if is_chat else iter(values)


def _values(part: dict[str, Any]) -> Iterable[Any]:
    content = content_of(part)
    return part.values() if content is None else content


def _is_turn(value: Any) -> bool:
    return isinstance(value, dict) and "role" in value and "content" in value


def _said(turn: Any) -> Any:
    if not _is_turn(turn):
        return turn
    return None if turn["role"] in _STANDING_ROLES else turn["content"]


def _cut_to_share(parts: list[str], room: int) -> list[str]:
    """Cut the longest to one length, so that all fit the room together."""
    lengths = sorted(map(len, parts))
    for place, length in enumerate(lengths):
        share = room // (len(lengths) - place)
        if length > share:
            return [text[:share] for text in parts]
        room -= length
    return parts


def _plain(text: str) -> str:
    """Without markup, and without quoted lines unless it has no others."""
    if "<" in text:
        text = MARKUP.sub(" ", text)
    return " ".join(unquoted(text).split(maxsplit=_MOST_WORDS))
