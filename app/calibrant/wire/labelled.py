"""What proved true, and an answer together with it."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from calibrant.wire.questions import Question, folded
from calibrant.wire.served import Layers, Served
from calibrant.wire.traffic import TrafficKey

CONTESTED = -1
# The truth is none of the options: an error, and a miss for every set.
OUTSIDE = -2
NONE_OF_THESE = "none of these"
# A reviewer could not tell. The answer leaves the review queue, and counts as one whose label is missing.
NO_VERDICT = -3
_NAMES_BEYOND_OPTIONS = {OUTSIDE: NONE_OF_THESE, NO_VERDICT: "cannot judge"}

# What was said of a label. `trusted` ones are taken as they are: those of rows, and random ones from schema 0001.
# An `outcome` came with nothing said. They stand in order, from the one that is believed most readily.
Said: TypeAlias = Literal["trusted", "random", "audit", "outcome", "other"]
SAID: tuple[Said, ...] = get_args(Said)
_LARGEST_AMOUNT = 1e18


class Vote(NamedTuple):
    """One source's label: an option's position, with the shares and the loss that the source gave."""

    option: int
    dist: list[float] | None = None
    loss: float | None = None


class Truth(NamedTuple):
    """`gold` is an option's position, OUTSIDE, or CONTESTED when the sources tie. `votes` are by source.

    A row may give its `weight`, and the weight of the `missing` labels that it stands for.
    """

    gold: int
    dist: list[float] | None = None
    loss: float | None = None
    votes: Mapping[str, Vote] = {}
    said: Said = "trusted"
    weight: float = 1.0
    missing: float = 0.0

    def according_to(self, source: str | None) -> "Truth | None":
        """What that source alone says, if it says anything. With no source, what all say together."""
        if source is None:
            return self
        wanted = source_key(source)
        for name, vote in self.votes.items():
            if source_key(name) == wanted:
                return self._replace(gold=vote.option, dist=vote.dist, loss=vote.loss, votes={name: vote})
        return None


class Logging(NamedTuple):
    """What only the log knows of a decision. `audit_rate` and `run` are None for one from schema 0001."""

    decided_at: float
    audit_rate: float | None
    run: str | None


class LabelledAnswer(NamedTuple):
    """An upstream's `raw` probabilities and `top` option for the question called `name`, with what proved true.

    Answers to one request share a `decision`, and those about one ticket share an `item`. Answers to one question with
    the same `fingerprint` are copies. `served` is what the service did with the answer, and `calibration` the id of
    the one that it used. `siblings` counts the decision's answers, where that is known.
    """

    decision: str
    item: str
    name: str
    traffic: TrafficKey
    raw: list[float]
    top: int
    truth: Truth
    state_length: int = 0
    state: Any = None
    layers: Layers | None = None
    served: Served | None = None
    calibration: int | None = None
    fingerprint: str | None = None
    logging: Logging | None = None
    siblings: int = 0


def read_label(question: Question, label: Any) -> int:
    """An option's position, or OUTSIDE. Raises ValueError."""
    try:
        return question.option_for(label)
    except ValueError as error:
        if isinstance(label, str) and folded(label) == folded(NONE_OF_THESE):
            return OUTSIDE
        raise ValueError(f"{error}, or {NONE_OF_THESE!r}") from None


def label_of(question: Question, gold: int) -> str:
    return _NAMES_BEYOND_OPTIONS.get(gold) or question.options[gold]


def title_of(question: Question, gold: int) -> str:
    """The same, for a person to read."""
    return _NAMES_BEYOND_OPTIONS.get(gold) or question.titles[gold]


def source_key(source: str) -> str:
    """A source is the same whatever its case."""
    return source.strip().casefold()


def majority(options: Iterable[int]) -> int:
    (leader, most), *others = Counter(options).most_common(2)
    is_tied = any(count == most for _, count in others)
    return CONTESTED if is_tied else leader


def read_dist(question: Question, dist: Any) -> list[float]:
    """Shares or vote counts by option, as shares in the question's order. Raises ValueError."""
    if not isinstance(dist, dict) or not all(map(_is_amount, dist.values())) or not any(dist.values()):
        raise ValueError('dist must map options to shares or counts that are not all zero, as in {"a": 0.7, "b": 0.3}')
    total = math.fsum(dist.values())
    shares = [0.0] * len(question.options)
    for option, amount in dist.items():
        shares[question.option_for(option)] += amount / total
    return shares


def read_loss(loss: Any) -> float:
    """What an error on this answer costs. Raises ValueError."""
    if not _is_amount(loss):
        raise ValueError(f"loss must be a number of 0 or more, such as 12.5, not {repr(loss)[:40]}")
    return float(loss)


def _is_amount(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < _LARGEST_AMOUNT
