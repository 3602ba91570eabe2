"""Check that labels called random look like the traffic that they were drawn from."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, kolmogorov

from calibrant.stats.arrays import Floats

# The chance of declining a fair sample is at most this, over all groups and tests.
_RISK = 0.01
# A smaller skew moves coverage by less than the sample's own noise.
_SMALLEST_SKEW = 0.03
_FEWEST = 20
_NEARLY_ALL = 0.8


class Traits(NamedTuple):
    """What is known of answers before any label: raw confidence, the option chosen, and the language."""

    confidence: list[float]
    choice: list[str]
    language: list[str]

    def add(self, confidence: float, choice: str, language: str) -> None:
        self.confidence.append(confidence)
        self.choice.append(choice)
        self.language.append(language)


class Stratum(NamedTuple):
    """One group's labelled answers and a sample of the others, each of which stands for `weight`."""

    labelled: Traits
    unlabelled: Traits
    weight: float
    wrong: int


def objection(strata: dict[str, Stratum]) -> str | None:
    """Why the labels cannot be a random sample, if they cannot."""
    for name, (labelled, unlabelled, weight, wrong) in strata.items():
        count, rest = len(labelled.choice), len(unlabelled.choice)
        if count < _FEWEST or not rest:
            continue
        unlabelled_share = rest * weight / (rest * weight + count)
        if wrong >= _NEARLY_ALL * count and unlabelled_share > 0.1:
            return f"{wrong} of the {count} labels in {name} contradict the model, as corrections alone would"
        for trait, distance, p_value in _differences(labelled, unlabelled):
            if p_value < _RISK / len(Traits._fields) / len(strata) and distance * unlabelled_share > _SMALLEST_SKEW:
                return f"the labelled answers in {name} differ in {trait} from the rest (distance {distance:.2f})"
    return None


def _differences(labelled: Traits, unlabelled: Traits) -> Iterator[tuple[str, float, float]]:
    yield "confidence", *_kolmogorov_smirnov(np.sort(labelled.confidence), np.sort(unlabelled.confidence))
    yield "the option chosen", *_chi_square(Counter(labelled.choice), Counter(unlabelled.choice))
    yield "language", *_chi_square(Counter(labelled.language), Counter(unlabelled.language))


def _kolmogorov_smirnov(first: Floats, second: Floats) -> tuple[float, float]:
    points = np.concatenate([first, second])
    below = [np.searchsorted(each, points, side="right") / len(each) for each in (first, second)]
    distance = float(np.abs(below[0] - below[1]).max())
    return distance, float(kolmogorov(distance * np.sqrt(len(first) * len(second) / len(points))))


def _chi_square(first: Counter[str], second: Counter[str]) -> tuple[float, float]:
    """Categories that expect under ten answers on either side are merged."""
    names = sorted(first | second)
    table = np.array([[side[name] for name in names] for side in (first, second)], np.float64)
    shares = table.sum(axis=1, keepdims=True) / table.sum()
    common = table.sum(axis=0) * shares.min() >= 10
    table = np.column_stack([table[:, common], table[:, ~common].sum(axis=1)])
    expected = shares * table.sum(axis=0)
    usable = expected.min(axis=0) >= 5
    if usable.sum() < 2:
        return 0.0, 1.0
    statistic = (np.square(table - expected)[:, usable] / expected[:, usable]).sum()
    distance = np.abs(np.diff(table / table.sum(axis=1, keepdims=True), axis=0)).sum() / 2
    return float(distance), float(chdtrc(table.shape[1] - (expected[0, -1] == 0) - 1, statistic))
