"""When two questions are one. Each key is a hash, and calibration files and the log hold them."""

import unicodedata
from hashlib import blake2b
from typing import Any, NamedTuple

from calibrant.wire.jsontext import dumps

_PLAIN_QUOTES = str.maketrans(dict.fromkeys("‘’‚‛‹›", "'") | dict.fromkeys("“”„‟«»", '"'))


class Parts(NamedTuple):
    """What a question is made of, apart from its name."""

    type: str
    instructions: Any
    criteria: Any
    options: tuple[str, ...]
    abstain: Any
    reasoning: Any

    @property
    def shape(self) -> str:
        """Stands for all but the wording."""
        return _digest(tidied([self.type, self.options, self.abstain, self.reasoning]))

    def lasting_id(self) -> str:
        """An id under which any other wording is this very question, with its labels and its promises."""
        return f"{_digest(tidied(list(self)))}-{self.shape}"


class Keys(NamedTuple):
    """The log stores a question under `exact`. Questions with the same `identity` are fitted and watched as one.

    A calibration may know it by any of `known_as`, and the first that it knows counts.
    """

    exact: str
    identity: str
    known_as: tuple[str, ...]

    @classmethod
    def of(cls, parts: Parts, question_id: str | None, listed_as: Any) -> "Keys":
        """`listed_as` is the question's own object, if the parts were taken from one of another shape."""
        as_worded = _digest(list(parts))
        as_tidied = _digest(tidied(list(parts)))
        is_plain = question_id is None and listed_as is None
        exact = as_worded if is_plain else _digest([*parts, question_id, listed_as])
        if question_id is None:
            # Format 1 knows a question by its exact wording alone.
            return cls(exact, as_tidied, _distinct(as_worded, as_tidied))
        named, _, shape = question_id.rpartition("-")
        identity = named if shape == parts.shape else _digest([question_id, parts.shape])
        return cls(exact, identity, _distinct(identity, as_worded, as_tidied))

    def offering(self, options: tuple[str, ...]) -> "Keys":
        """Those of the same question with the options that an answer brought."""
        tidy_options = tidied(options)
        known_as = (_digest([key, each]) for key in self.known_as for each in (options, tidy_options))
        return Keys(_digest([self.exact, options]), _digest([self.identity, tidy_options]), _distinct(*known_as))


def tidied(value: Any) -> Any:
    """With no whitespace around any text, plain quotes, and one Unicode form."""
    if isinstance(value, str):
        text = value.strip()
        return text if text.isascii() else unicodedata.normalize("NFC", text).translate(_PLAIN_QUOTES)
    if isinstance(value, dict):
        return {tidied(key): tidied(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [tidied(each) for each in value]
    return value


def _digest(parts: list[Any]) -> str:
    return blake2b(dumps(parts, sort=True), digest_size=8).hexdigest()


def _distinct(*keys: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(keys))
