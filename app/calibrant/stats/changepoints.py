"""When did a series last get worse? Series are oldest first."""

from typing import NamedTuple

import numpy as np

from calibrant.stats.arrays import Bools, Floats, Ints

# A split needs this many labels on each side. A choice: with fewer, the normal approximation is poor.
_FEWEST_EACH_SIDE = 30
# Standard errors by which a rise must stand out. A choice, set high because the best of all the splits is taken.
_SURE_RISE = 4.5
# At a split that is given, an ordinary one-sided test will do.
_CONFIRMING = 1.645
# A choice of what matters: a rate of failures that rose by four points.
_SMALLEST_RISE = 0.04
# Failures added to the earlier side: the usual continuity correction, so that none at all is not a rate of zero.
_CONTINUITY = 0.5
# A fall in confidence is read in blocks of this many answers, and needs this many blocks since and before it. It
# matters from three points on. Choices.
_BLOCK = 100
_FEWEST_BLOCKS_SINCE = 3
_FEWEST_BLOCKS_BEFORE = 10
_SMALLEST_FALL = 3
# A fall is news for this many blocks, or this share of them all. After that its labels can speak for themselves.
_MOST_BLOCKS_SINCE = 12
_LATEST_SHARE = 0.15


class Rises(NamedTuple):
    """How far a rate rose, in standard errors and as a share."""

    z_scores: Floats
    sizes: Floats


def last_rise(failed: Bools, weights: Floats) -> int:
    """Where the weighted rate of failures (n,) last rose surely and by enough to matter, or 0.

    The weights sum to the effective size that their design gives. The best split must stand so far out that chance does
    it about once in a thousand scans.
    """
    start = 0
    while len(failed) - start >= 2 * _FEWEST_EACH_SIDE:
        splits = np.arange(_FEWEST_EACH_SIDE, len(failed) - start - _FEWEST_EACH_SIDE + 1)
        z_scores, sizes = rises(failed[start:], weights[start:], splits)
        best = int(z_scores.argmax())
        if z_scores[best] < _SURE_RISE or sizes[best] < _SMALLEST_RISE:
            break
        start += int(splits[best])
    return start


def rises(failed: Bools, weights: Floats, splits: Ints) -> Rises:
    """For failures (n,), at each of the splits."""
    mass_before, mass_after = _either_side(weights, splits)
    squares_before, squares_after = _either_side(weights**2, splits)
    failures_before, failures_after = _either_side(weights * failed, splits)
    # One failure of great weight is no change, so the heaviest after the split counts as an average one.
    heaviest = np.maximum.accumulate((weights * failed)[::-1])[::-1][splits]
    failures_after -= np.maximum(heaviest - mass_after / (len(weights) - splits), 0)
    rate_before = failures_before / mass_before
    rate_after = (failures_after / mass_after).clip(0, 1)
    # Kish's effective sizes. A short run may by chance lack its heavy labels, so none passes its design's.
    before = np.minimum(mass_before**2 / squares_before, mass_before)
    after = np.minimum(mass_after**2 / squares_after, mass_after)
    # On the arcsine scale a share's variance is the same at any rate, so a few rare failures cannot stand out.
    angle_before = np.arcsin(np.sqrt(rate_before + _CONTINUITY / before).clip(max=1))
    angle_after = np.arcsin(np.sqrt(rate_after))
    standard_error = np.sqrt(1 / before + 1 / after) / 2
    z_scores = (angle_after - angle_before) / standard_error
    z_scores[np.minimum(before, after) < _FEWEST_EACH_SIDE / 2] = 0
    return Rises(z_scores, rate_after - rate_before)


def has_risen(failures: Floats, answers: Floats, is_later: Bools) -> bool:
    """Whether rare `failures` among `answers` are surely commoner later on, at a split that was chosen without them."""
    share_later = answers[is_later].sum() / max(answers.sum(), 1)
    total = failures.sum()
    excess = failures[is_later].sum() - total * share_later
    return bool(excess > _CONFIRMING * np.sqrt(total * share_later * (1 - share_later)))


def lasting_fall(points: Floats, answers: Floats) -> int:
    """Where confidence lately fell, and has since stayed lower than in any earlier stretch as long; or 0.

    Each place (n,) sums the `points` of so many `answers`. Blocks, and not answers, give the standard error, so
    conversations and a rhythm in the traffic cannot pass for a fall.
    """
    block = (np.cumsum(answers) - answers) // _BLOCK
    starts = np.flatnonzero(np.diff(block, prepend=-1))
    # The last block is not full yet, so its mean may be anything.
    means = (np.add.reduceat(points, starts) / np.add.reduceat(answers, starts))[:-1]
    splits = np.arange(_FEWEST_BLOCKS_BEFORE, len(means) - _FEWEST_BLOCKS_SINCE + 1)
    if not len(splits):
        return 0
    sum_before, sum_after = _either_side(means, splits)
    since = len(means) - splits
    falls = sum_before / splits - sum_after / since
    best = int((falls / np.sqrt(1 / splits + 1 / since)).argmax())
    split = int(splits[best])
    before = means[:split]
    standard_error = before.std(ddof=1) * np.sqrt(1 / split + 1 / since[best])
    length = min(int(since[best]), split // 2)
    lowest_before = np.convolve(before, np.ones(length) / length, mode="valid").min()
    # Student's correction, to first order, for a spread that few blocks have shown.
    standard_errors = _SURE_RISE * (1 + (_SURE_RISE**2 + 1) / (4 * split))
    is_sure = falls[best] >= max(standard_errors * standard_error, _SMALLEST_FALL)
    is_lowest = means[split:].mean() < lowest_before - standard_error
    is_news = since[best] <= max(_MOST_BLOCKS_SINCE, _LATEST_SHARE * len(means))
    return int(starts[split]) if is_sure and is_lowest and is_news else 0


def _either_side(values: Floats, splits: Ints) -> tuple[Floats, Floats]:
    """The sums before each split, and from it on."""
    return np.cumsum(values)[splits - 1], np.cumsum(values[::-1])[::-1][splits]
