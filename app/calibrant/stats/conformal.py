"""Split conformal prediction (Vovk et al., 2005; Sadinle et al., 2019): plausibility, threshold, set.

An option is in the set when its plausibility reaches the threshold. The top option always is.
"""

import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from calibrant.stats.arrays import Bools, Floats, Ints, dense, pick

# The conformity of an answer whose truth no set can hold.
NEVER_COVERED = -1.0
# With fewer steps than this, any set is a run.
_FEWEST_WITH_GAPS = 3


def plausibility(belief: Floats, ordered: int, top: Ints) -> Floats:
    """The belief (n, k), with dips among the first `ordered` filled in so that a set is a run through `top` (n,)."""
    if ordered < _FEWEST_WITH_GAPS:
        return belief
    filled = belief.copy()
    filled[np.arange(len(filled)), top] = 1
    steps = filled[:, :ordered]
    highest_below = np.maximum.accumulate(steps, axis=1)
    highest_above = np.maximum.accumulate(steps[:, ::-1], axis=1)[:, ::-1]
    np.minimum(highest_below, highest_above, out=steps)
    return filled


def conformity(belief: Floats, ordered: int, top: Ints, gold: Ints) -> Floats:
    """The highest threshold (n,) at which each answer's set still holds the truth."""
    return np.where(top == gold, 1.0, pick(plausibility(belief, ordered, top), gold))


def sets(belief: Floats, ordered: int, top: Ints, threshold: float) -> Bools:
    """Which options (n, k) are in each answer's set."""
    inside = plausibility(belief, ordered, top) >= threshold
    inside[np.arange(len(top)), top] = True
    return inside


def weight_to_cover(level: float, total: Fraction, size: Fraction, clump: Fraction) -> Fraction:
    """How much of a sample's `total` weight must be covered, if the next item weighs `size` and misses `clump` of it.

    In exact arithmetic: in floats, ceil(100 * 0.55) is 56.
    """
    return Fraction(str(level)) * (total + size) - size + clump


def rank(level: float, count: int) -> int:
    """How many of `count` independent answers must be covered. More than `count` means too small a sample."""
    return math.ceil(weight_to_cover(level, Fraction(count), size=Fraction(1), clump=Fraction(1)))


def items_needed(level: float) -> int:
    """The smallest sample that supports a level."""
    exact = Fraction(str(level))
    return math.ceil(exact / (1 - exact))


def thresholds(conformities: Floats, items: Ints, weights: Floats, levels: Iterable[float]) -> dict[float, float]:
    """A threshold for each level that the sample supports. The arrays are (n,).

    Answers of one item tend to miss together, so room is left for a whole clump of misses, as large as the clumps of
    wrong answers in the sample. With one answer an item this is the usual rank, and with identical copies it is the
    rank among items (Lee, Barber and Willett, 2023). An answer of weight 2 counts as two copies.
    """
    codes = dense(items)
    sizes = np.bincount(codes, weights)
    clumps = np.bincount(codes, weights * (conformities < 1))
    total = Fraction(sizes.sum())
    # The size of the item that a random answer belongs to, and of the clump that a random miss belongs to.
    # One imaginary item that misses whole keeps a sample with few errors on the safe side.
    size = Fraction(float(sizes @ sizes)) / total
    clump = (Fraction(float(clumps @ clumps)) + size * size) / (Fraction(clumps.sum()) + size)

    falling = np.argsort(-conformities, kind="stable")
    covered = np.cumsum(weights[falling])
    found = {}
    for level in levels:
        at = np.searchsorted(covered, float(weight_to_cover(level, total, size, clump)))
        if at < len(falling) and conformities[falling[at]] != NEVER_COVERED:
            found[level] = float(conformities[falling[at]])
    return found
