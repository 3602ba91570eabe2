"""Split conformal prediction (Vovk et al., 2005; Sadinle et al., 2019): plausibility, threshold, set.

An option is in the set when its plausibility reaches the threshold. The top option always is.
"""

import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from calibrant.stats.arrays import Bools, Floats, Ints, pick


def plausibility(belief: Floats, levels: int, top: ArrayLike) -> Floats:
    """The belief (n, k), with dips among the first `levels` filled in so that a set is a run through `top`."""
    if levels < 3:
        return belief
    filled = belief.copy()
    filled[np.arange(len(filled)), np.asarray(top)] = 1
    ordered = filled[..., :levels]
    rising = np.maximum.accumulate(ordered, axis=-1)
    np.minimum(rising, np.maximum.accumulate(ordered[..., ::-1], axis=-1)[..., ::-1], out=ordered)
    return filled


def scores(belief: Floats, levels: int, top: Ints, gold: Ints) -> Floats:
    """The highest threshold (n,) at which each answer's set still holds the truth."""
    return np.where(top == gold, 1.0, pick(plausibility(belief, levels, top), gold))


def members(belief: Floats, levels: int, top: Ints, threshold: float) -> Bools:
    """The sets (n, k)."""
    inside = plausibility(belief, levels, top) >= threshold
    inside[np.arange(len(top)), top] = True
    return inside


def rank(level: float, count: int, size: Fraction = Fraction(1), clump: Fraction = Fraction(1)) -> int:
    """How many of `count` sampled answers must be covered, if the next item brings `size` and misses `clump` of them.

    In exact arithmetic: in floats, ceil(100 * 0.55) is 56. A rank above `count` means too small a sample.
    """
    return math.ceil(Fraction(str(level)) * (count + size) - size + clump)


def labels_needed(level: float) -> int:
    """The smallest sample that supports a level."""
    exact = Fraction(str(level))
    return math.ceil(exact / (1 - exact))


def thresholds(sampled: Floats, items: Ints, levels: Iterable[float]) -> dict[float, float]:
    """A threshold for each level that the scores (n,) support.

    Answers of one item tend to miss together, so room is left for a whole clump of misses, as large as the clumps of
    wrong answers in the sample. With one answer an item this is the usual rank, and with identical copies it is the
    rank among items (Lee, Barber and Willett, 2023).
    """
    sizes, clumps = (np.unique(each, return_counts=True)[1] for each in (items, items[sampled < 1]))
    size = Fraction(int(sizes @ sizes), len(items))
    # One imaginary item that misses whole keeps a sample with few errors on the safe side.
    clump = (int(clumps @ clumps) + size * size) / (int(clumps.sum()) + size)
    falling = np.sort(sampled)[::-1]
    ranks = {level: rank(level, len(falling), size, clump) for level in levels}
    return {level: float(falling[max(at, 1) - 1]) for level, at in ranks.items() if at <= len(falling)}
