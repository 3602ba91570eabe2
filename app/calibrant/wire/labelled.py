"""What proved true, and an answer together with it."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from calibrant.wire.answers import Answer
from calibrant.wire.questions import Question
from calibrant.wire.served import Served

CONTESTED = -1


class Truth(NamedTuple):
    """`gold` is an option's position, or CONTESTED when the sources tie. `sources` holds each one's own label."""

    gold: int
    dist: list[float] | None = None
    loss: float | None = None
    sources: dict[str, int] | None = None
    random: bool = True


class LabelledAnswer(NamedTuple):
    """`row` tells decisions apart and sorts them by time; `served` and `calibration` are known only in the log."""

    row: str
    item: str
    name: str
    model: str
    language: str
    answer: Answer
    truth: Truth
    state_length: int = 0
    state: Any = None
    activations: dict[str, list[float]] | None = None
    served: Served | None = None
    calibration: int | None = None


def majority(votes: Iterable[int]) -> int:
    ranked = Counter(votes).most_common(2)
    return CONTESTED if len(ranked) > 1 and ranked[0][1] == ranked[1][1] else ranked[0][0]


def read_dist(question: Question, dist: Any) -> list[float]:
    """Shares or vote counts by option, as shares in the question's order. Raises ValueError."""
    if not isinstance(dist, dict) or not all(map(_is_amount, dist.values())) or not any(dist.values()):
        raise ValueError('dist must map options to shares or counts that are not all zero, as in {"a": 0.7, "b": 0.3}')
    shares, total = [0.0] * len(question.options), math.fsum(dist.values())
    for option, amount in dist.items():
        shares[question.option_for(option)] += amount / total
    return shares


def read_loss(loss: Any) -> float:
    """What an error on this answer costs. Raises ValueError."""
    if not _is_amount(loss):
        raise ValueError(f"loss must be a number of 0 or more, such as 12.5, not {repr(loss)[:40]}")
    return float(loss)


def _is_amount(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < 1e18
