"""A question, its options, and the labels that name them."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from calibrant.wire.identity import Keys, Parts
from calibrant.wire.images import without_image_names
from calibrant.wire.jsontext import Json, dumps, loads
from calibrant.wire.listed import TYPE_OF, Listed, choices_of, listed_parts

TYPES = ("choice", "score", "noul")
_LISTED_TYPES = tuple(TYPE_OF)
_LISTED_MARK = "listed"
NOUL_OPTIONS = ("no", "yes")
YES = NOUL_OPTIONS.index("yes")
ABSTENTION = "unknown"
# How a number labels a score: as the name of a level, or as its position from 0.
Numbering: TypeAlias = Literal["names", "positions"]
NUMBERINGS: tuple[Numbering, ...] = get_args(Numbering)
_WHOLE_NUMBER = re.compile(r"(?<![\d.,])(?P<value>(?:^[+-])?\d{1,9})(?:[.,]0+)?(?![.,]?\d)")
_CACHE_BYTES = 2 << 20
_BYTES_BESIDE_WORDING = 200
_MOST_LISTED = 100
_LONGEST_LISTED = 200
_NOUL_SPELLINGS = {"true": "yes", "1": "yes", "y": "yes", "false": "no", "0": "no", "n": "no"}
# A spreadsheet saves true and false in its own language. These are folded.
_TRUE_ABROAD = "wahr vrai verdadero verdadeiro vero waar doğru prawda pravda sant sand sann tosi igaz истина"
_FALSE_ABROAD = "falsch faux falso onwaar yanliş fałsz nepravda falskt falsk usann epätosi hamis ложь"
_TRUTH_IN_SPREADSHEETS = dict.fromkeys(_TRUE_ABROAD.split(), "true") | dict.fromkeys(_FALSE_ABROAD.split(), "false")


@dataclass(frozen=True)
class Question:
    """A question apart from its name; two are equal when their keys are. Probabilities follow the order of `options`.

    The first `ordered` options are the steps of a scale. `wording` is the JSON of [the question as asked, `abstain`,
    `reasoning`], then any id, and a mark if it came in a list. `numbering` is how its labels are to be read, where that
    has been settled.
    """

    key: str
    type: str = field(compare=False)
    options: tuple[str, ...] = field(compare=False)
    ordered: int = field(compare=False)
    wording: str = field(compare=False, repr=False)
    numbering: Numbering | None = field(default=None, compare=False)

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
        given = {"abstain": self.parts.abstain, "reasoning": self.parts.reasoning}
        return {name: value for name, value in given.items() if value}

    @property
    def id(self) -> str | None:
        """The caller's own, from `question_ids`."""
        return self._reading.id

    @property
    def parts(self) -> Parts:
        return self._reading.parts

    @property
    def is_listed(self) -> bool:
        """Whether it was asked in the shape of `/v1/decisions`."""
        return self._reading.listed_as is not None

    @property
    def may_abstain(self) -> bool:
        """Whether an answer may have the further option `unknown`."""
        return bool(self.parts.abstain) and self.type != "noul" and not self.is_listed

    @cached_property
    def values(self) -> tuple[str | bool | int, ...]:
        """Each option as its API writes it."""
        if not self.is_listed or self.type == "noul":
            return self.options
        if self.type == "score":
            return tuple(range(self.ordered))
        choices = choices_of(self.asked)
        return tuple(choices[option]["value"] for option in self.options)

    @cached_property
    def position_by_value(self) -> dict[Any, int]:
        return {value: at for at, value in enumerate(self.values)}

    @cached_property
    def _reading(self) -> "_Reading":
        return _read(self.wording.encode())

    @cached_property
    def keys(self) -> Keys:
        as_asked = Keys.of(*self._reading)
        return as_asked if as_asked.exact == self.key else as_asked.offering(self.options)

    @cached_property
    def identity(self) -> str:
        return self.keys.identity

    def joined_to(self, identity: str) -> "Question":
        """The same question, to be fitted as one with those of this identity."""
        joined = replace(self)
        joined.__dict__["keys"] = self.keys._replace(identity=identity)
        return joined

    def offering(self, answered: Collection[str]) -> "Question":
        """The question that an answer with options of its own, such as `unknown`, really answers."""
        offered = frozenset(answered)
        found = self._last_offering.get(offered)
        if found is None:
            found = self._offering(offered)
            self._last_offering.clear()
            self._last_offering[offered] = found
        return found

    @cached_property
    def _last_offering(self) -> dict[frozenset[str], "Question"]:
        return {}

    def _offering(self, answered: Collection[str]) -> "Question":
        options = self.options
        ordered = self.ordered
        if self.type == "score":
            steps = set(answered) - {ABSTENTION}
            numbers = tuple(map(str, range(ordered or len(steps))))
            answers_by_number = not steps.issubset(options) and not steps.isdisjoint(numbers)
            if answers_by_number:
                options = numbers
                ordered = len(numbers)
        options += tuple(sorted(set(answered) - set(options)))
        as_asked = question_from(self.wording)
        return Question(as_asked.keys.offering(options).exact, self.type, options, ordered, self.wording)

    def option_for(self, label: Any) -> int:
        """The option that a label names, whatever its case or spacing. Raises ValueError."""
        if self.numbering:
            step = self.steps_by(self.numbering).get(folded(str(label)))
            if step is not None:
                return step
            if any(folded(str(label)) in self.steps_by(other) for other in NUMBERINGS):
                known = ", ".join(self.steps_by(self.numbering))
                raise ValueError(f"{label!r} is none of the levels' {self.numbering}; use one of {known}")
        if type(label) is bool and self.type == "choice" and label in self.position_by_value:
            return self.position_by_value[label]
        if type(label) is str and label in self.index:
            return self.index[label]
        if isinstance(label, float) and label.is_integer():
            label = int(label)
        if isinstance(label, str | int | float):
            text = str(label)
            if text in self.index:
                return self.index[text]
            word = folded(text)
            matches = self._spellings.get(word) or self._spellings.get(_TRUTH_IN_SPREADSHEETS.get(word, word), [])
            if len(matches) == 1:
                return matches[0]
            if matches:
                alike = " or ".join(repr(self.options[at]) for at in matches)
                raise ValueError(f"{text!r} could mean {alike}; write the option exactly")
        raise ValueError(f"{repr(label)[:80]} is not an option; use one of {listed(self.options)}")

    @property
    def is_numbered(self) -> bool:
        """Whether its levels are named by numbers that are not their positions, as on a scale from 1 to 5."""
        return self.ordered > 0 and any(word != str(step) for word, step in self._numbers_in_names.items())

    @property
    def own_numbering(self) -> Numbering:
        """The one that its options are written in."""
        is_named = any(option != str(step) for step, option in enumerate(self.options[: self.ordered]))
        return "names" if is_named else "positions"

    def steps_by(self, numbering: Numbering) -> dict[str, int]:
        return self._numbers_in_names if numbering == "names" else {str(step): step for step in range(self.ordered)}

    def read_by(self, numbering: Numbering | None) -> "Question":
        """The same question, with its labels read in this way."""
        return self._by_numbering[numbering] if numbering and self.is_numbered else self

    @cached_property
    def _by_numbering(self) -> dict[Numbering, "Question"]:
        return {numbering: replace(self, numbering=numbering) for numbering in NUMBERINGS}

    @cached_property
    def _numbers_in_names(self) -> dict[str, int]:
        """The steps by the number in each one's name, if those may be what labels mean."""
        criteria = self.parts.criteria
        names = [str(name).strip().replace("−", "-") for name in criteria] if isinstance(criteria, dict | list) else []
        matches = {step: match for step, name in enumerate(names) if (match := _WHOLE_NUMBER.search(name))}
        found = {int(match["value"]): step for step, match in matches.items()}
        is_one_bare = any(match[0] == match.string for match in matches.values())
        do_all_lead = len(found) == len(names) and not any(match.start() for match in matches.values())
        offsets = {number - step for number, step in found.items()}
        mirrored_offsets = {number + step for number, step in found.items()}
        do_most_count = len(found) > len(names) / 2 and 1 in (len(offsets), len(mirrored_offsets))
        is_numbered = is_one_bare or do_all_lead or do_most_count
        return {str(number): step for number, step in found.items()} if is_numbered else {}

    @cached_property
    def descriptions(self) -> list[Any]:
        """What the question says about each option, or None."""
        criteria = self.parts.criteria
        by_option: Json = {}
        if self.type == "score" and isinstance(criteria, list | dict):
            in_order = criteria.values() if isinstance(criteria, dict) else criteria
            by_option = dict(zip(self.options, in_order, strict=False))
        elif self.type == "noul" and isinstance(criteria, dict):
            by_option = {_NOUL_SPELLINGS.get(side) or side: text for side, text in criteria.items()}
        elif isinstance(criteria, dict):
            by_option = criteria
        return [by_option.get(option) for option in self.options]

    @cached_property
    def titles(self) -> tuple[str, ...]:
        """What people call each option: a level that has only a position goes by its own text."""
        if self.type != "score" or not isinstance(self.parts.criteria, list):
            return self.options
        own_texts = (str(text) if type(text) in (str, int, float) else "" for text in self.descriptions)
        return tuple(text.strip() or option for text, option in zip(own_texts, self.options, strict=True))

    @cached_property
    def _spellings(self) -> dict[str, list[int]]:
        """The options that each folded word may mean."""
        by_name: dict[str, list[int]] = {}
        for at, option in enumerate(self.options):
            by_name.setdefault(folded(option), []).append(at)
        if self.type == "noul":
            return by_name | {word: by_name[side] for word, side in _NOUL_SPELLINGS.items()}
        if self.options == ("0", "1") and not self.ordered:
            return by_name | {"false": [0], "true": [1]}
        by_step: dict[str, list[int]] = {}
        for step in range(self.ordered):
            for spelling in self._words_for(step):
                by_step.setdefault(spelling, []).append(step)
        return by_step | by_name

    def _words_for(self, step: int) -> set[str]:
        """A step's number, its description, and its name in the criteria."""
        criteria = self.parts.criteria
        names = list(criteria) if isinstance(criteria, dict) else []
        texts = [self.descriptions[step], *names[step : step + 1]]
        words = {folded(str(text)) for text in texts if text}
        # A step that is described as "5" is not step 5, so numbers count from 0 unless `numbering` says otherwise.
        return {str(step)} | {word for word in words if not word.isdigit()}


class _Reading(NamedTuple):
    """What a wording holds. `listed_as` is the question's own object, if it came in a list."""

    parts: Parts
    id: str | None
    listed_as: Json | None


class _Cache(dict[bytes, Question]):
    """Questions by wording. Callers repeat a few, so it is simply emptied when it grows large."""

    size = 0

    def __missing__(self, wording: bytes) -> Question:
        self.size += len(wording) + _BYTES_BESIDE_WORDING
        if self.size > _CACHE_BYTES:
            self.clear()
            self.size = 0
        question = _build(wording)
        self[wording] = question
        return question


_cache = _Cache()


def read_question(asked: Any, request: Json, question_id: str | None = None) -> Question | None:
    """The question in a request or a row; None when it is of no type that has probabilities."""
    is_listed = type(request.get("questions")) is Listed
    if not isinstance(asked, dict) or asked.get("type") not in (_LISTED_TYPES if is_listed else TYPES):
        return None
    wording = [asked, request.get("abstain") or None, request.get("reasoning") or None]
    if is_listed:
        wording += question_id, _LISTED_MARK
    elif question_id is not None:
        wording.append(question_id)
    return _cache[without_image_names(dumps(wording))]


def question_from(wording: str) -> Question:
    return _cache[wording.encode()]


def _build(wording: bytes) -> Question:
    reading = _read(wording)
    parts = reading.parts
    keys = Keys.of(*reading)
    ordered = len(parts.options) if parts.type == "score" else 0
    question = Question(keys.exact, parts.type, parts.options, ordered, wording.decode())
    # Where the cached properties keep them, which saves reading the wording again.
    question.__dict__.update(keys=keys, _reading=reading)
    return question


def _read(wording: bytes) -> _Reading:
    asked, abstain, reasoning, *later = loads(wording)
    question_id, mark = [*later, None, None][:2]
    if mark == _LISTED_MARK:
        return _Reading(listed_parts(asked, abstain, reasoning), question_id, asked)
    question_type = asked["type"]
    criteria = asked.get("criteria") or None
    named = criteria if isinstance(criteria, dict | list) else []
    options: tuple[str, ...] = NOUL_OPTIONS
    if question_type == "score":
        options = tuple(named if isinstance(named, dict) else map(str, range(len(named))))
    elif question_type == "choice":
        options = tuple(sorted({option for option in named if isinstance(option, str)}))
        # A list adds only an order to the options, and their order does not count.
        criteria = criteria if isinstance(criteria, dict) else None
    parts = Parts(question_type, asked.get("instructions"), criteria, options, abstain, reasoning)
    return _Reading(parts, question_id, None)


def listed(names: Collection[str]) -> str:
    """For a message."""
    shown = ", ".join(repr(name)[:_LONGEST_LISTED] for name in islice(names, _MOST_LISTED))
    return f"{shown}, …" if len(names) > _MOST_LISTED else shown


def folded(text: str) -> str:
    """Case, spaces and underscores aside. A whole number loses the `.0` that a spreadsheet gave it."""
    words = unicodedata.normalize("NFKC", text).replace("_", " ").split()
    caseless = "".join(words).replace("İ", "i").replace("ı", "i").casefold()
    whole, _, fraction = caseless.replace(",", ".").partition(".")
    return whole if whole.isdigit() and fraction in ("0", "00") else caseless
