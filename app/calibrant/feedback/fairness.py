"""Check that labels called random look like the traffic that they were drawn from."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from calibrant.stats.shift import log_p_value

# The chance of declining a fair sample is at most this, over all groups and tests.
_RISK = 0.01
# A smaller skew moves coverage by less than the sample's own noise.
_SMALLEST_SKEW = 0.03
_BANDS = 5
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
        for trait, distance, log_p in _differences(labelled, unlabelled):
            if (
                log_p < np.log(_RISK / len(Traits._fields) / len(strata))
                and distance * unlabelled_share > _SMALLEST_SKEW
            ):
                return f"the labelled answers in {name} differ in {trait} from the rest (distance {distance:.2f})"
    return None


def _differences(labelled: Traits, unlabelled: Traits) -> Iterator[tuple[str, float, float]]:
    """For each trait, the total variation distance between the two, and its log p-value."""
    edges = np.quantile(labelled.confidence + unlabelled.confidence, np.arange(1, _BANDS) / _BANDS) - 1e-9
    bands = [Counter(np.searchsorted(edges, side.confidence).tolist()) for side in (labelled, unlabelled)]
    for trait, (first, second) in {
        "confidence": bands,
        "the option chosen": [Counter(labelled.choice), Counter(unlabelled.choice)],
        "language": [Counter(labelled.language), Counter(unlabelled.language)],
    }.items():
        own, rest = (np.array([side[name] for name in sorted(first | second)]) for side in (first, second))
        yield trait, np.abs(own / own.sum() - rest / rest.sum()).sum() / 2, log_p_value(own, rest)
