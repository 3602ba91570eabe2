"""Split conformal prediction (Vovk et al., 2005; Sadinle et al., 2019): plausibility, threshold, set.

An option is in the set when its plausibility reaches the threshold. The top option always is.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from calibrant.stats.arrays import Bools, Floats, Ints, dense, pick

# The conformity of an answer whose truth no set can hold.
NEVER_COVERED = -1.0
# With fewer steps than this, any set is a run.
_FEWEST_WITH_GAPS = 3
# In floats, the ceiling of 100 * 0.55 would be 56.
_ROUNDED_DOWN = 1 - 1e-13
# The share of all weight that lies on answers up to the heavy ones. A choice.
_HEAVY_SHARE = 0.95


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


def sets(belief: Floats, ordered: int, top: Ints, threshold: float | Floats) -> Bools:
    """Which options (n, k) are in each answer's set, by one threshold or by one (k,) for each option."""
    inside = plausibility(belief, ordered, top) >= threshold
    inside[np.arange(len(top)), top] = True
    return inside


def weight_to_cover(levels: Floats, total: float, size: float, clump: float) -> Floats:
    """How much of the `total` weight must be covered, if the next item weighs `size` and misses `clump` of it."""
    return levels * (total + size) * _ROUNDED_DOWN - size + clump


def rank(level: float, count: int) -> int:
    """How many of `count` independent answers must be covered. More than `count` means too small a sample."""
    return math.ceil(weight_to_cover(np.array(level), count, size=1, clump=1))


def items_needed(level: float) -> int:
    """The smallest sample that supports a level."""
    exact = Fraction(str(level))
    return math.ceil(exact / (1 - exact))


def heavy_weight(weights: Floats) -> float:
    """What the heavier of these answers (n,) weigh, strays aside."""
    if weights.min() == weights.max():
        return float(weights[0])
    return float(np.quantile(weights, _HEAVY_SHARE, weights=weights, method="inverted_cdf"))


def effective_items(items: Ints, weights: Floats, least_size: float = 0) -> float:
    """Kish's effective size, or fewer where an item might weigh `least_size`."""
    sizes = np.bincount(dense(items), weights)
    return float(sizes.sum() / max(sizes @ sizes / sizes.sum(), least_size))


def thresholds(
    conformities: Floats, items: Ints, weights: Floats, levels: Sequence[float], least_clump: float = 0
) -> dict[float, float]:
    """A threshold for each level that the sample supports. The arrays are (n,).

    Answers of one item tend to miss together, so room is left for a clump of misses. With one answer an item this is
    the usual rank, and with identical copies it is the rank among items (Lee, Barber and Willett, 2023). An answer of
    weight 2 counts as two copies. A small sample may by chance hold none of its heavy answers, and then needs room for
    a miss that weighs `least_clump` (Tibshirani et al., 2019).
    """
    codes = dense(items)
    sizes = np.bincount(codes, weights)
    total = sizes.sum()
    # The size of the item that a random answer belongs to.
    size = sizes @ sizes / total
    misses = weights * (conformities < 1)
    clump = _mean_clump(codes, misses, size)
    if len(sizes) < len(items):
        # Translations miss together but do not tie. A threshold falls midway through such a clump on average, and so
        # covers half of it for free.
        _, value_codes = np.unique(conformities, return_inverse=True)
        ties = dense(codes * len(codes) + value_codes)
        clump = (clump + _mean_clump(ties, misses, size)) / 2
    size = max(size, least_clump)
    clump = max(clump, least_clump)

    falling = np.argsort(-conformities, kind="stable")
    covered = np.cumsum(weights[falling])
    places = np.searchsorted(covered, weight_to_cover(np.array(levels), total, size, clump))
    found = np.append(conformities[falling], NEVER_COVERED)[places].tolist()
    return {level: value for level, value in zip(levels, found, strict=True) if value != NEVER_COVERED}


def _mean_clump(clumps: Ints, misses: Floats, size: float) -> float:
    """The weight of the clump (n,) that a random one of the `misses` (n,) belongs to.

    One imaginary item of this `size` that misses whole keeps a sample with few errors on the safe side.
    """
    weights = np.bincount(clumps, misses)
    return float((weights @ weights + size * size) / (weights.sum() + size))
