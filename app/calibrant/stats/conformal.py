"""Split conformal prediction (Vovk et al., 2005; Sadinle et al., 2019): plausibility, threshold, set.

An option is in the set when its plausibility reaches the threshold. The top option always is.
"""

import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from calibrant.stats.arrays import Bools, Floats, Ints, pick


def plausibility(probabilities: Floats, levels: int) -> Floats:
    """The probabilities (…, k), with dips among the first `levels` filled in so that a set of levels is a run."""
    if levels < 3:
        return probabilities
    filled = probabilities.copy()
    ordered = filled[..., :levels]
    rising = np.maximum.accumulate(ordered, axis=-1)
    np.minimum(rising, np.maximum.accumulate(ordered[..., ::-1], axis=-1)[..., ::-1], out=ordered)
    return filled


def scores(probabilities: Floats, levels: int, top: Ints, gold: Ints) -> Floats:
    """The highest threshold (n,) at which each answer's set still holds the truth."""
    return np.where(top == gold, 1.0, pick(plausibility(probabilities, levels), gold))


def members(probabilities: Floats, levels: int, top: Ints, threshold: Floats) -> Bools:
    """The sets (n, k) for one threshold (n,) each."""
    inside = plausibility(probabilities, levels) >= threshold[:, None]
    inside[np.arange(len(top)), top] = True
    return inside


def rank(level: float, count: int, weight: Fraction = Fraction(1)) -> int:
    """How many of `count` sampled answers must be covered, when the next item brings `weight` answers.

    In exact arithmetic: in floats, ceil(100 * 0.55) is 56. A rank above `count` means too small a sample.
    """
    return math.ceil(Fraction(str(level)) * (count + weight))


def labels_needed(level: float) -> int:
    """The smallest sample that supports a level."""
    exact = Fraction(str(level))
    return math.ceil(exact / (1 - exact))


def thresholds(sampled: Floats, items: Ints, levels: Iterable[float]) -> dict[float, float]:
    """A threshold for each level that the scores (n,) support.

    Answers of one item may be copies of each other, so a new item weighs as much as a typical one in the sample
    (after Lee, Barber and Willett, 2023). With one answer an item, this is the usual rank.
    """
    sizes = np.unique(items, return_counts=True)[1]
    weight = Fraction(int(sizes @ sizes), len(items))
    falling = np.sort(sampled)[::-1]
    ranks = {level: rank(level, len(falling), weight) for level in levels}
    return {level: float(falling[at - 1]) for level, at in ranks.items() if at <= len(falling)}
