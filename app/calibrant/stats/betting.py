"""Has a promise stopped holding? Tests by betting, valid however often they are read.

Each test bets against "the promise holds", with a fresh stake at every label. The stakes sum to one over all time,
so the wealth is an e-process: by Ville's inequality it ever reaches 1 / risk with probability at most `risk`
(Shin, Ramdas and Rinaldo, 2023). Counting only recent stakes lowers the wealth, and lets an alarm clear.
"""

import math

import numpy as np

from calibrant.stats.arrays import Bools, Floats, Ints, positions_by

# Only stakes placed within this many labels count. A choice: more would find smaller effects, and cost more to read.
LABELS_KEPT = 2000
# An effect is measured over this many of the latest labels. A choice: fewer react sooner, and are noisier.
EFFECT_WINDOW = 250
# A choice of what matters: a rate or a confidence that is off by five points.
SMALLEST_GAP = 0.05

# The chance of any false alarm under one calibration, ever, is at most the sum of these: 1%. The split is a choice.
PROMISE_RISK = 0.0085
ECE_RISK = 0.0005
SHIFT_RISK = 0.001

# The share of an effect that a steady rate may use up. A choice: at most three points, as a small fit can be off by.
_TOLERATED_SHARE = 0.6
# Bets are sized for a rate that rose by at most this. A choice: larger bets find a big rise sooner, a small one later.
_LARGEST_FEARED_RISE = 0.15
# The most of its wealth that a bet may lose on one label. Any share under one keeps the wealth positive.
_LARGEST_LOSS = 0.9
# Low, middle and high confidence, each of which may miss on its own side. A choice: more bands get fewer labels each.
_BAND_EDGES = (0.6, 0.85)
# The bet on miscalibration. A choice, under the 1 / (1 + SMALLEST_GAP) at which one label could take all the wealth.
_ECE_BET = 0.4
# Half of all the stakes go to this many labels. A choice: a longer horizon favours late changes over early ones.
_STAKE_HORIZON = 2000


def log_stake(step: Floats, horizon: int) -> Floats:
    """The log of each step's share, in the shape of `step`.

    The shares sum to one over steps 0, 1, 2…, and to a half within the `horizon`.
    """
    stakes: Floats = np.log(horizon / ((step + horizon) * (step + horizon + 1)))
    return stakes


def fails_too_often(failed: Bools, promised: float, tests: int) -> bool:
    """Whether failures (n,), oldest first, have come to exceed the promised rate by enough to matter.

    A fit on few labels may miss its level by a little for good. A rate that older labels show to be steady is
    therefore tolerated, up to a share of the smallest effect that matters. `tests` is how many share the risk.
    """
    # Half as many failures again as promised, or the smallest gap if that is less.
    effect = min(promised / 2, SMALLEST_GAP)
    if failed[-EFFECT_WINDOW:].mean() < promised + effect:
        return False
    tolerated = np.clip(_steady_excess(failed, promised), 0, _TOLERATED_SHARE * effect)
    allowed = np.minimum(promised + tolerated, 1)
    bet = min(_kelly_bet(promised), _LARGEST_LOSS / allowed.max())
    return _log_wealth(failed - allowed, bet) >= math.log(tests / PROMISE_RISK)


def is_miscalibrated(confidence: Floats, proved: Floats, tests: int) -> bool:
    """Whether confidence (n,) has come to miss the share that proved true, on the side that its band missed before."""
    gap = confidence - proved
    side = np.zeros(len(gap))
    for band in positions_by(np.digitize(confidence, _BAND_EDGES)):
        # A label's own gap is left out: a bet must be placed before its outcome is known.
        sum_before = np.cumsum(gap[band]) - gap[band]
        side[band] = np.sign(sum_before - sum_before[_window_starts(len(band))])
    excess = side * gap - SMALLEST_GAP
    matters = bool(excess[-EFFECT_WINDOW:].mean() >= SMALLEST_GAP / 2)
    return matters and _log_wealth(excess, _ECE_BET) >= math.log(tests / ECE_RISK)


def _window_starts(count: int) -> Ints:
    """Where the effect window before each of `count` labels starts, which is also how many labels are older."""
    return np.maximum(np.arange(count) - EFFECT_WINDOW, 0)


def _steady_excess(failed: Bools, promised: float) -> Floats:
    """At each label (n,), how far the failures older than its window ran above the promised rate."""
    older = _window_starts(len(failed))
    older_failures = np.concatenate([[0], np.cumsum(failed)])[older]
    # A window of imaginary labels at the promised rate shrinks the estimate while the older ones are few.
    excess: Floats = (older_failures - promised * older) / (older + EFFECT_WINDOW)
    return excess


def _kelly_bet(promised: float) -> float:
    """The bet whose wealth grows fastest at the feared rate: twice the promised one, within bounds."""
    rise = min(max(promised, SMALLEST_GAP), _LARGEST_FEARED_RISE)
    feared = min(promised + rise, (1 + promised) / 2)
    return (feared - promised) / (promised * (1 - promised))


def _log_wealth(excess: Floats, bet: float) -> float:
    """The log wealth from betting, at each recent step, that the mean of `excess` (n,) has turned positive."""
    # Newest first, so that a running sum gives the growth of each stake since it was placed.
    steps = np.arange(len(excess), dtype=np.float64)[-LABELS_KEPT:][::-1]
    log_growth = np.cumsum(np.log1p(bet * excess[-LABELS_KEPT:][::-1]))
    return float(np.logaddexp.reduce(log_growth + log_stake(steps, horizon=_STAKE_HORIZON)))
