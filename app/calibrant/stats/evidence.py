"""Evidence of change that stays valid however often it is read.

Each test bets against "nothing has changed", with a fresh stake at every step. The stakes sum to one over all time,
so the wealth is an e-process: by Ville's inequality it ever reaches 1 / risk with probability at most `risk`
(Shin, Ramdas and Rinaldo, 2023). Counting only recent stakes lowers the wealth, and lets an alarm clear.
"""

import math

import numpy as np

from calibrant.stats.arrays import Bools, Floats, Ints, normalised, positions_by

SCORE_WINDOW = 500
ANSWERS_KEPT = 1100
LABELS_KEPT = 2000
EFFECT_WINDOW = 250
SMALLEST_SHIFT = 0.1
SMALLEST_GAP = 0.05

# The chance of any false alarm, ever, is shared between tests with labels and tests without.
_LABEL_RISK = 0.008
_SHIFT_RISK = 0.002
_BLOCK = 25
_LOOK_BACK = 4


def log_wealth(excess: Floats, bets: Floats, seen: int, horizon: int) -> float:
    """The evidence that `excess` (n,), the last steps of `seen` in all, has come to have a positive mean.

    `bets` (b,) are tried side by side. Half of all stakes are placed in the first `horizon` steps.
    """
    step = np.arange(seen - len(excess), seen, dtype=np.float64)
    stakes = np.log(horizon / ((step + horizon) * (step + horizon + 1)))
    growth = np.cumsum(np.log1p(np.outer(bets, excess[::-1])), axis=1) + stakes[::-1]
    peak = growth.max()
    return float(peak + np.log(np.exp(growth - peak).sum() / len(bets)))


def distance(codes: Ints, reference: Floats) -> float:
    """The total variation distance from the last codes to the reference shares (k,)."""
    recent = codes[-SCORE_WINDOW:]
    return float(np.abs(np.bincount(recent, minlength=len(reference)) / len(recent) - reference).sum() / 2)


def has_shifted(codes: Ints, seen: int, reference: Floats, reference_size: int, tests: int) -> bool:
    """Whether categories (the last of `seen`) have left shares (k,) that were measured on `reference_size` answers.

    Each block bets on the categories that the blocks before it held too often. It wins only when they exceed the
    reference by more than matters, and by more than the reference may itself be wrong (Bretagnolle-Huber-Carol).
    """
    risk = _SHIFT_RISK / 2 / tests
    width = len(reference)
    slack = max(SMALLEST_SHIFT, math.sqrt((width * math.log(2) - math.log(risk)) / (2 * reference_size)))
    if distance(codes, reference) < slack:
        return False
    codes = codes[(len(codes) - seen) % _BLOCK :]
    block = np.arange(len(codes)) // _BLOCK
    if len(codes) <= _LOOK_BACK * _BLOCK:
        return False
    counts = np.bincount(block * width + codes, minlength=(block[-1] + 1) * width).reshape(-1, width)
    before = np.cumsum(counts, axis=0, dtype=np.float64) - counts
    suspects = normalised(before[_LOOK_BACK:] - before[:-_LOOK_BACK]) > reference
    block, codes = block[_LOOK_BACK * _BLOCK :] - _LOOK_BACK, codes[_LOOK_BACK * _BLOCK :]
    excess: Floats = suspects[block, codes] - np.minimum(suspects @ reference + slack, 1)[block]
    return log_wealth(excess, np.array([0.2, 0.45, 0.9]), seen, horizon=10_000) >= -math.log(risk)


def fails_too_often(failed: Bools, promised: float, tests: int) -> bool:
    """Whether failures (n,), oldest first, have come to exceed the promised rate by enough to matter."""
    feared = promised + min(max(promised, SMALLEST_GAP), 0.15)
    bet = (min(feared, (1 + promised) / 2) - promised) / (promised * (1 - promised))
    return _exceeds(failed.astype(np.float64) - promised, bet, min(promised / 2, SMALLEST_GAP), tests)


def is_miscalibrated(confidence: Floats, proved: Floats, tests: int) -> bool:
    """Whether confidence (n,) has come to miss the share that proved true, on the side that its band missed before."""
    gap = confidence - proved
    side = np.zeros(len(gap))
    for at in positions_by(np.digitize(confidence, [0.6, 0.85])):
        before = np.cumsum(gap[at]) - gap[at]
        side[at] = np.sign(before - before[np.maximum(np.arange(len(at)) - EFFECT_WINDOW, 0)])
    return _exceeds(side * gap - SMALLEST_GAP, 0.4, SMALLEST_GAP / 2, tests)


def _exceeds(excess: Floats, bet: float, effect: float, tests: int) -> bool:
    if excess[-EFFECT_WINDOW:].mean() < effect:
        return False
    wealth = log_wealth(excess[-LABELS_KEPT:], np.array([bet]), len(excess), horizon=2000)
    return wealth >= math.log(tests / _LABEL_RISK)
