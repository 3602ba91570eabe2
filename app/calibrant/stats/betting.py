"""Evidence that a promise has stopped holding, valid however often it is read.

Each test bets against "the promise holds", with a fresh stake at every label. The stakes sum to one over all time,
so the wealth is an e-process: by Ville's inequality it ever reaches 1 / risk with probability at most `risk`
(Shin, Ramdas and Rinaldo, 2023). Counting only recent stakes lowers the wealth, and lets an alarm clear.
"""

import math

import numpy as np

from calibrant.stats.arrays import Bools, Floats, positions_by

LABELS_KEPT = 2000
EFFECT_WINDOW = 250
SMALLEST_GAP = 0.05
# The chance of any false alarm under one calibration, ever, is at most the sum of these.
PROMISE_RISK, ECE_RISK, SHIFT_RISK = 0.0085, 0.0005, 0.001


def log_stake(step: Floats, horizon: int) -> Floats:
    """Shares that sum to one over steps 0, 1, 2…, half of it within the `horizon`."""
    stakes: Floats = np.log(horizon / ((step + horizon) * (step + horizon + 1)))
    return stakes


def fails_too_often(failed: Bools, promised: float, tests: int) -> bool:
    """Whether failures (n,), oldest first, have come to exceed the promised rate by enough to matter.

    A fit on few labels may miss its level by a little for good. A rate that older labels show to be steady is
    therefore tolerated, up to 0.6 of the smallest effect that matters.
    """
    effect = min(promised / 2, SMALLEST_GAP)
    if failed[-EFFECT_WINDOW:].mean() < promised + effect:
        return False
    older = np.maximum(np.arange(len(failed)) - EFFECT_WINDOW, 0)
    steady = (np.concatenate([[0], np.cumsum(failed)])[older] - promised * older) / (older + EFFECT_WINDOW)
    allowed = np.minimum(promised + np.clip(steady, 0, 0.6 * effect), 1)
    feared = min(promised + min(max(promised, SMALLEST_GAP), 0.15), (1 + promised) / 2)
    bet = (feared - promised) / (promised * (1 - promised))
    return _log_wealth(failed - allowed, min(bet, 0.9 / allowed.max())) >= math.log(tests / PROMISE_RISK)


def is_miscalibrated(confidence: Floats, proved: Floats, tests: int) -> bool:
    """Whether confidence (n,) has come to miss the share that proved true, on the side that its band missed before."""
    gap = confidence - proved
    side = np.zeros(len(gap))
    for at in positions_by(np.digitize(confidence, [0.6, 0.85])):
        before = np.cumsum(gap[at]) - gap[at]
        side[at] = np.sign(before - before[np.maximum(np.arange(len(at)) - EFFECT_WINDOW, 0)])
    excess = side * gap - SMALLEST_GAP
    return bool(excess[-EFFECT_WINDOW:].mean() >= SMALLEST_GAP / 2) and _log_wealth(excess, 0.4) >= math.log(
        tests / ECE_RISK
    )


def _log_wealth(excess: Floats, bet: float) -> float:
    """The evidence that the mean of `excess` (n,) has turned positive at some recent step."""
    steps = np.arange(len(excess), dtype=np.float64)[-LABELS_KEPT:][::-1]
    growth = np.cumsum(np.log1p(bet * excess[-LABELS_KEPT:][::-1]))
    return float(np.logaddexp.reduce(growth + log_stake(steps, horizon=2000)))
