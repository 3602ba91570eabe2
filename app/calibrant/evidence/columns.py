"""Evidence: labelled answers in columns, compact enough for millions."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from calibrant.promises.arrays import Calibrated
from calibrant.stats.arrays import Bools, Floats, Ints, positions_by
from calibrant.stats.metrics import Losses
from calibrant.stats.scaling import Scaling, Temperature, one_hot
from calibrant.wire.labelled import OUTSIDE, SAID
from calibrant.wire.questions import TYPES, Question
from calibrant.wire.served import Grant, Trust
from calibrant.wire.traffic import TrafficKey

NO_DIST = -1
NO_LANE = -1
NO_SEGMENT = 0
# The codes of the words of a state that is not known, and of one that has none.
NO_STATE = 0
NO_WORDS = 1
# Probabilities in one block: about 2 MB for each array made from it.
_BLOCK_CELLS = 250_000


class Treatment(NamedTuple):
    """What the service did with an answer, as far as a label can judge it.

    `in_set` says whether the set held the truth. One that the audit held back counts as automated. `mark` is
    that of the group, if it read text.
    """

    grants: tuple[tuple[str, Grant], ...] = ()
    in_set: bool = True
    automate: bool | None = None
    trust: Trust | None = None
    mark: str | None = None

    def promised(self, promise: str) -> float | None:
        """The level at which the promise with this key was made, if it was."""
        return next((grant.promised for name, grant in self.grants if name == promise), None)


class Features(NamedTuple):
    """What richer error predictors read, and only some answers carry."""

    text: str | None = None
    layers: dict[str, NDArray[np.float32]] | None = None


@dataclass(frozen=True)
class Catalogue:
    """What the codes in the columns stand for.

    `questions` has one for each identity, sorted by their `names`. `traffic` is sorted by question, language, model,
    segment and wording. `segments` starts with None. `cells` holds every answer's probabilities, end to end.
    """

    traffic: list[TrafficKey]
    questions: list[Question]
    names: list[str]
    models: list[str]
    languages: list[str]
    segments: list[str | None]
    cells: Floats
    votes: list[Mapping[str, int]]
    treatments: list[Treatment]
    features: list[Features]
    words: list[str]

    @cached_property
    def question_of(self) -> Ints:
        return _positions([key.question.identity for key in self.traffic], [each.identity for each in self.questions])

    @cached_property
    def wording_of(self) -> Ints:
        keys = [key.question.key for key in self.traffic]
        return _positions(keys, sorted(set(keys)))

    @cached_property
    def family_of(self) -> Ints:
        """Codes that rise as the traffic's do."""
        families = [key.family for key in self.traffic]
        return _positions(families, list(dict.fromkeys(families)))

    @cached_property
    def segment_of(self) -> Ints:
        return _positions([key.segment for key in self.traffic], self.segments)

    @cached_property
    def model_of(self) -> Ints:
        return _positions([key.model for key in self.traffic], self.models)

    @cached_property
    def language_of(self) -> Ints:
        return _positions([key.language for key in self.traffic], self.languages)

    @cached_property
    def type_of(self) -> Ints:
        return _positions([key.question.type for key in self.traffic], list(TYPES))

    @cached_property
    def width_of(self) -> Ints:
        return np.array([len(key.question.options) for key in self.traffic], np.int64)

    @cached_property
    def ordered_of(self) -> Ints:
        return np.array([key.question.ordered for key in self.traffic], np.int64)


@dataclass(frozen=True)
class Draws:
    """How each logged answer (n,) came to be labelled.

    `stream` is a code for its worker's run, its family of traffic, and its segment if that `is_apart`. `lane`, `before`
    (n, lanes) and `points_before` are its Turn, and `points` its own raw confidence in hundredths. `sampling` is a
    position in SAID.
    """

    decided_at: Floats
    audit_rate: Floats
    stream: Ints
    is_apart: Bools
    lane: Ints
    before: Ints
    points_before: Ints
    points: Ints
    sampling: Ints

    def said(self, *samplings: str) -> Bools:
        return np.isin(self.sampling, [at for at, said in enumerate(SAID) if said in samplings])

    def take(self, at: Ints | Bools | slice) -> Self:
        return replace(self, **{column.name: getattr(self, column.name)[at] for column in fields(self)})


@dataclass(frozen=True)
class Evidence:
    """One entry (n,) in each column for each labelled answer."""

    catalogue: Catalogue
    # A position in the catalogue's `traffic`.
    traffic: Ints
    # Hashes. Answers to one request share a decision; those of one item are one piece of evidence.
    decision: Ints
    item: Ints
    # How many answers the decision had, or 0 if that is not known.
    siblings: Ints
    # From `counting`. How many answers of the traffic this one stands for, or 0 if it does not count, and why.
    weight: Floats
    standing: NDArray[np.int8]
    # How much each of those says, beside an answer from a stretch that was labelled in full.
    worth: Floats
    # The weight of the answers that were due a label, have none, and are taken to be like this one.
    missing: Floats
    # Positions among the options: the upstream's top one, the one that was served, and the truth, OUTSIDE or CONTESTED.
    top: Ints
    served_top: Ints
    gold: Ints
    # Where these start in the catalogue's `cells`: the raw probabilities, the truth's shares or NO_DIST, and the belief
    # of an answer with a mark.
    raw_at: Ints
    dist_at: Ints
    belief_at: Ints
    # What an error costs.
    cost: Floats
    state_length: Ints
    # The id of the calibration that served the answer, or 0; and the error that it predicted, or NaN.
    calibration: Ints
    expected_error: Floats
    # Positions in the catalogue's lists of the same names.
    votes: Ints
    treatment: Ints
    features: Ints
    words: Ints
    # None for rows.
    draws: Draws | None

    def __len__(self) -> int:
        return len(self.item)

    @cached_property
    def items(self) -> int:
        return len(np.unique(self.item))

    @property
    def say(self) -> Floats:
        """The weight that each answer has where stretches of traffic are pooled to learn a rate."""
        return self.weight * self.worth

    @property
    def decided_at(self) -> Floats:
        return np.zeros(len(self)) if self.draws is None else self.draws.decided_at

    @cached_property
    def question(self) -> Ints:
        """Positions in the catalogue's `questions`."""
        return self.catalogue.question_of[self.traffic]

    @property
    def family(self) -> Ints:
        return self.catalogue.family_of[self.traffic]

    @property
    def segment(self) -> Ints:
        """Positions in the catalogue's `segments`."""
        return self.catalogue.segment_of[self.traffic]

    @property
    def segment_apart(self) -> Ints:
        """The same for answers that were numbered apart from other segments', and else NO_SEGMENT."""
        return self.segment if self.draws is None else np.where(self.draws.is_apart, self.segment, NO_SEGMENT)

    @property
    def model(self) -> Ints:
        """Positions in the catalogue's `models`."""
        return self.catalogue.model_of[self.traffic]

    @property
    def language(self) -> Ints:
        """Positions in the catalogue's `languages`."""
        return self.catalogue.language_of[self.traffic]

    @property
    def question_type(self) -> Ints:
        """Positions in TYPES."""
        return self.catalogue.type_of[self.traffic]

    @property
    def width(self) -> Ints:
        """How many options each answer has."""
        return self.catalogue.width_of[self.traffic]

    @property
    def has_words(self) -> Bools:
        return self.words > NO_WORDS

    def texts(self) -> list[str]:
        """The words of each answer's state."""
        return [self.catalogue.words[code] for code in self.words.tolist()]

    def marked(self, mark: str | None) -> Bools:
        """Which answers the group with this mark served."""
        return self.treated(lambda treatment: mark is not None and treatment.mark == mark, np.bool_)

    def key_at(self, at: int) -> TrafficKey:
        return self.catalogue.traffic[int(self.traffic[at])]

    def name_at(self, at: int) -> str:
        """The name of that answer's question."""
        return self.catalogue.names[int(self.catalogue.question_of[self.traffic[at]])]

    def distinct_traffic(self) -> list[TrafficKey]:
        return [self.catalogue.traffic[code] for code in np.unique(self.traffic).tolist()]

    def traffic_keys(self) -> list[TrafficKey]:
        return [self.catalogue.traffic[code] for code in self.traffic.tolist()]

    def raw_on(self, option: Ints) -> Floats:
        """The upstream's probability of one option of each answer."""
        return np.where(option == OUTSIDE, 0.0, self.catalogue.cells.take(self.raw_at + option, mode="clip"))

    def treated(self, value_of: Callable[[Treatment], Any], dtype: type[np.generic]) -> NDArray[Any]:
        """A column of something about each answer's treatment."""
        values = np.array([value_of(treatment) for treatment in self.catalogue.treatments], dtype)
        return values[self.treatment]

    def promised(self, promise: str) -> Floats:
        """The level at which the promise with this key was made for each answer, or NaN."""
        return self.treated(lambda treatment: treatment.promised(promise) or np.nan, np.float64)

    def take(self, at: Ints | Bools | slice) -> Self:
        names = [column.name for column in fields(self) if column.name not in ("catalogue", "draws")]
        draws = self.draws.take(at) if self.draws else None
        return replace(self, draws=draws, **{name: getattr(self, name)[at] for name in names})

    def only(self, wanted: Bools) -> Self:
        """As `take`, with no copy if all are wanted."""
        return self if wanted.all() else self.take(wanted)

    def shuffled(self) -> Self:
        """In an order that is as good as random, keeps each item together, and ignores the order of the input."""
        last_key_first = (self.say, self.raw_on(self.top), self.top, self.gold, self.traffic, self.item)
        return self.take(np.lexsort(last_key_first))

    def unserved(self) -> Self:
        """As if no calibration had served the answers. How they came to be labelled stays as it was."""
        none = np.zeros(len(self), np.int64)
        return replace(self, calibration=none, treatment=none, expected_error=np.full(len(self), np.nan))

    def with_own_turns(self) -> Self:
        """For the answers of one segment: a turn that counts other segments' answers says nothing about them."""
        if self.draws is None:
            return self
        return replace(self, draws=replace(self.draws, lane=np.where(self.draws.is_apart, self.draws.lane, NO_LANE)))

    def without_words(self) -> Self:
        return replace(self, words=np.full(len(self), NO_STATE))

    def relabelled(self, gold: Ints) -> Self:
        """The same answers under another answer key."""
        return replace(self, gold=gold, dist_at=np.full(len(self), NO_DIST))

    def blocks(self, *apart: Ints, among: Ints | None = None) -> Iterator["Block"]:
        """Blocks of bounded size, each with one shape and one value of every code (n,) in `apart`."""
        wanted = np.arange(len(self)) if among is None else among
        codes = self.width, self.catalogue.ordered_of[self.traffic], *apart
        for part in positions_by(*(code[wanted] for code in codes)):
            at = wanted[part]
            question = self.key_at(at[0]).question
            width = len(question.options)
            step = max(1, _BLOCK_CELLS // width)
            for start in range(0, len(at), step):
                yield Block(self, at[start : start + step], width, question.ordered)


@dataclass(frozen=True)
class Block:
    """Answers of one shape, as matrices. `at` (n,) are their positions in the evidence."""

    evidence: Evidence
    at: Ints
    width: int
    ordered: int

    @cached_property
    def raw(self) -> Floats:
        """(n, k), as the upstream gave it."""
        return self._cells(self.evidence.raw_at[self.at])

    @cached_property
    def top(self) -> Ints:
        return self.evidence.top[self.at]

    @cached_property
    def gold(self) -> Ints:
        return self.evidence.gold[self.at]

    @cached_property
    def soft(self) -> Bools:
        """Which answers have shares for their truth."""
        soft: Bools = self.evidence.dist_at[self.at] != NO_DIST
        return soft

    @cached_property
    def truth(self) -> Floats:
        """(n, k): those shares, or else all on the label. All are 0 where the truth is outside the options."""
        truth = one_hot(self.gold, self.width)
        truth[self.soft] = self._cells(self.evidence.dist_at[self.at[self.soft]])
        return truth

    @property
    def logged_belief(self) -> Floats:
        """(n, k), for answers with a mark."""
        return self._cells(self.evidence.belief_at[self.at])

    def only(self, wanted: Bools | Ints) -> "Block":
        return replace(self, at=self.at[wanted])

    def texts(self) -> list[str]:
        return self.evidence.take(self.at).texts()

    def under(self, scaling: Scaling | Temperature | None) -> Calibrated:
        """For a scaling with no lexicon."""
        return Calibrated.of(scaling, self.raw, self.top, self.ordered)

    def losses(self, calibrated: Calibrated) -> Losses:
        return Losses.of(calibrated.probabilities, calibrated.top, self.gold, self.truth, self.soft)

    def _cells(self, starts: Ints) -> Floats:
        return self.evidence.catalogue.cells.take(starts[:, None] + np.arange(self.width))


def _positions(values: list[Any], among: list[Any]) -> Ints:
    position = {value: at for at, value in enumerate(among)}
    return np.array([position[value] for value in values], np.int64)
