"""What proved true, and an answer together with it."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from calibrant.wire.questions import Question
from calibrant.wire.served import Layers, Served
from calibrant.wire.traffic import TrafficKey

CONTESTED = -1
_LARGEST_AMOUNT = 1e18


class Vote(NamedTuple):
    """One source's label: an option's position, with the shares and the loss that the source gave."""

    option: int
    dist: list[float] | None = None
    loss: float | None = None


class Truth(NamedTuple):
    """`gold` is an option's position, or CONTESTED when the sources tie. `votes` are by source.

    `random` says whether the answer was picked for labelling without regard to what it said.
    """

    gold: int
    dist: list[float] | None = None
    loss: float | None = None
    votes: Mapping[str, Vote] = {}
    random: bool = True

    def according_to(self, source: str | None) -> "Truth | None":
        """What that source alone says, if it says anything. With no source, what all say together."""
        if source is None:
            return self
        wanted = source_key(source)
        for name, vote in self.votes.items():
            if source_key(name) == wanted:
                return Truth(vote.option, vote.dist, vote.loss, {name: vote}, self.random)
        return None


class LabelledAnswer(NamedTuple):
    """An upstream's `raw` probabilities and `top` option for the question called `name`, with what proved true.

    Answers to one request share a `decision`, and those about one ticket share an `item`. `served` is what the service
    did with the answer, and `calibration` the id of the one that it used.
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
