"""What makes two questions the same, and which options a question has."""

import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from typing import Any

from calibrant.wire.jsontext import Json, dumps, loads

TYPES = ("choice", "score", "noul")
NOUL_OPTIONS = ("no", "yes")
ABSTENTION = "unknown"
_CACHE_BYTES = 2 << 20
_NOUL_SPELLINGS = {"true": "yes", "1": "yes", "y": "yes", "false": "no", "0": "no", "n": "no"}


@dataclass(frozen=True)
class Question:
    """A question apart from its name. Probabilities everywhere follow the order of `options`.

    `wording` is the JSON of [the question as asked, `abstain`, `reasoning`].
    The first `ordered` options are the steps of a scale.
    """

    key: str
    type: str
    options: tuple[str, ...]
    ordered: int
    wording: str = field(repr=False)

    @cached_property
    def index(self) -> dict[str, int]:
        return {option: at for at, option in enumerate(self.options)}

    @cached_property
    def asked(self) -> Json:
        """The question's own object, as a caller sent it."""
        asked: Json = loads(self.wording.encode())[0]
        return asked

    @cached_property
    def modes(self) -> Json:
        """The request's `abstain` and `reasoning`, where they were set."""
        values = loads(self.wording.encode())[1:]
        return {name: value for name, value in zip(("abstain", "reasoning"), values, strict=True) if value}

    def offering(self, answered: Collection[str]) -> "Question":
        """The question that an answer with options of its own, such as `unknown`, really answers."""
        options, ordered = self.options, self.ordered
        numbered = tuple(map(str, range(ordered or len(answered) - (ABSTENTION in answered))))
        if self.type == "score" and set(answered) - {ABSTENTION} - set(options) and set(answered) & set(numbered):
            options, ordered = numbered, len(numbered)
        options += tuple(sorted(set(answered) - set(options)))
        return Question(_digest([self.key, options]), self.type, options, ordered, self.wording)

    def option_for(self, label: Any) -> int:
        """The option that a label names, whatever its case or spacing. Raises ValueError."""
        if type(label) is str and label in self.index:
            return self.index[label]
        if isinstance(label, float) and label.is_integer():
            label = int(label)
        if isinstance(label, str | int | float):
            text = str(label)
            if (exact := self.index.get(text)) is not None:
                return exact
            matches = self._spellings.get(folded(text), [])
            if len(matches) == 1:
                return matches[0]
            if matches:
                alike = " or ".join(repr(self.options[at]) for at in matches)
                raise ValueError(f"{text!r} could mean {alike}; write the option exactly")
        shown = ", ".join(map(repr, self.options[:100])) + (", …" if len(self.options) > 100 else "")
        raise ValueError(f"{repr(label)[:80]} is not an option; use one of {shown}")

    @cached_property
    def descriptions(self) -> list[Any]:
        """What the question says about each option, or None."""
        criteria = self.asked.get("criteria")
        if self.type == "score" and isinstance(criteria, list | dict):
            criteria = dict(
                zip(self.options, criteria.values() if isinstance(criteria, dict) else criteria, strict=False)
            )
        elif self.type == "noul" and isinstance(criteria, dict):
            criteria = {_NOUL_SPELLINGS.get(side, side): text for side, text in criteria.items()}
        return [criteria.get(option) if isinstance(criteria, dict) else None for option in self.options]

    @cached_property
    def _spellings(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for at, option in enumerate(self.options):
            found.setdefault(folded(option), []).append(at)
        if self.type == "noul":
            return found | {word: found[side] for word, side in _NOUL_SPELLINGS.items()}
        described: dict[str, list[int]] = {}
        names = list(criteria) if isinstance(criteria := self.asked.get("criteria"), dict) else []
        for at in range(self.ordered):
            # A level that is described as "5" is not level 5, so numbers always count from 0.
            words = {folded(str(each)) for each in (self.descriptions[at], *names[at : at + 1]) if each}
            for spelling in {str(at), *(word for word in words if not word.isdigit())}:
                described.setdefault(spelling, []).append(at)
        return described | found


class _Cache(dict[bytes, Question]):
    """Questions by wording. Callers repeat a few, so it is simply emptied when it grows large."""

    size = 0

    def __missing__(self, wording: bytes) -> Question:
        self.size += len(wording) + 200
        if self.size > _CACHE_BYTES:
            self.clear()
            self.size = 0
        question = self[wording] = _build(wording)
        return question


_cache = _Cache()


def read_question(asked: Any, request: Json) -> Question | None:
    """The question in a request or a row; None when it is of no type that has probabilities."""
    if not isinstance(asked, dict) or asked.get("type") not in TYPES:
        return None
    return _cache[dumps((asked, request.get("abstain") or None, request.get("reasoning") or None))]


def _build(wording: bytes) -> Question:
    asked, abstain, reasoning = loads(wording)
    kind, criteria = asked["type"], asked.get("criteria") or None
    named = criteria if isinstance(criteria, dict | list) else []
    if kind == "noul":
        options: tuple[str, ...] = NOUL_OPTIONS
    elif kind == "score":
        options = tuple(named if isinstance(named, dict) else map(str, range(len(named))))
    else:
        options = tuple(sorted({option for option in named if isinstance(option, str)}))
        criteria = criteria if isinstance(criteria, dict) else None
    key = _digest([kind, asked.get("instructions"), criteria, options, abstain, reasoning])
    return Question(key, kind, options, len(options) if kind == "score" else 0, wording.decode())


def _digest(parts: list[Any]) -> str:
    return blake2b(dumps(parts, sort=True), digest_size=8).hexdigest()


def folded(text: str) -> str:
    """Case, spaces and underscores aside. A whole number loses the `.0` that a spreadsheet gave it."""
    squeezed = "".join(unicodedata.normalize("NFKC", text).replace("_", " ").split())
    folded = squeezed.replace("İ", "i").replace("ı", "i").casefold()
    whole, _, fraction = folded.replace(",", ".").partition(".")
    return whole if whole.isdigit() and fraction in ("0", "00") else folded
