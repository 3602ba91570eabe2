"""Have categories left their baseline? Exact two-sample tests, valid however often they are read.

A test is made at every 25th answer, and the chance of a false alarm is spread over all tests for all time. The
baseline is treated as the finite sample that it is.
"""

import math

import numpy as np

from calibrant.stats.arrays import Bools, Floats, Ints, normalised
from calibrant.stats.betting import SHIFT_RISK, log_stake

SCORE_WINDOW = 500
SMALLEST_SHIFT = 0.1
_WINDOWS = (200, SCORE_WINDOW)
_EVERY = 25
ANSWERS_KEPT = SCORE_WINDOW + _EVERY
_RARE = 10
_FEWEST_EACH_SIDE = 30


def distance(codes: Ints, baseline: Ints) -> float:
    """The total variation distance from the last codes to the baseline's counts (k,)."""
    recent = codes[-SCORE_WINDOW:]
    shares = np.bincount(recent, minlength=len(baseline)) / len(recent)
    return float(np.abs(shares - baseline / baseline.sum()).sum() / 2)


def has_shifted(codes: Ints, seen: int, baseline: Ints, tests: int) -> bool:
    """Whether `codes`, the last of `seen`, differ from independent counts (k,) surely and by enough to matter."""
    codes = codes[: len(codes) - seen % _EVERY]
    bar = math.log(SHIFT_RISK / tests / len(_WINDOWS)) + log_stake(np.array(float(seen // _EVERY)), horizon=1000)
    for window in _WINDOWS:
        recent = codes[-window:]
        counts = np.bincount(recent, minlength=len(baseline))
        shares = normalised((counts + baseline).astype(np.float64))
        # The distance that chance alone would give.
        noise = np.sqrt(shares * (1 - shares) * (1 / len(recent) + 1 / baseline.sum()) / (2 * math.pi)).sum()
        if distance(recent, baseline) >= math.hypot(SMALLEST_SHIFT, noise) and log_p_value(counts, baseline) <= bar:
            return True
    return False


def log_p_value(first: Ints, second: Ints) -> float:
    """That two samples' counts (k,) come from one distribution.

    Each category is tested exactly against those after it. Given the totals these tests are independent, so Fisher's
    method joins them. Rare categories count as one.
    """
    common = first + second >= _RARE
    own, totals = (np.append(each[common], each[~common].sum()).tolist() for each in (first, first + second))
    drawn, pool, logs = sum(own), sum(totals), []
    for count, total in zip(own, totals, strict=True):
        if 0 < total < pool:
            logs.append(_log_fisher_exact(count, total, drawn, pool))
        drawn, pool = drawn - count, pool - total
    if (surprise := -sum(logs)) <= 0:
        return 0.0
    terms = [step * math.log(surprise) - math.lgamma(step + 1) for step in range(len(logs))]
    return float(np.logaddexp.reduce(terms)) - surprise


def _log_fisher_exact(count: int, total: int, drawn: int, pool: int) -> float:
    """The log chance of a count no likelier than this, when `drawn` are taken from a `pool` that holds `total`."""
    lowest = max(0, drawn + total - pool)
    steps = np.arange(lowest, min(drawn, total), dtype=np.float64)
    ratios = (total - steps) * (drawn - steps) / ((steps + 1) * (pool - total - drawn + steps + 1))
    mass: Floats = np.concatenate([[0.0], np.cumsum(np.log(ratios))])
    return float(np.logaddexp.reduce(mass[mass <= mass[count - lowest] + 1e-9]) - np.logaddexp.reduce(mass))


def last_rise(failed: Bools) -> int:
    """Where the rate of failures (n,) last rose surely and by enough to matter, or 0.

    The best split must stand 4.5 standard errors out, which chance does about once in a thousand scans.
    """
    start = 0
    while (count := len(failed) - start) >= 2 * _FEWEST_EACH_SIDE:
        before = np.arange(_FEWEST_EACH_SIDE, count - _FEWEST_EACH_SIDE + 1)
        running = np.cumsum(failed[start:])
        earlier, later = running[before - 1] / before, (running[-1] - running[before - 1]) / (count - before)
        # On the arcsine scale a share's variance is the same at any rate, so a few rare failures cannot stand out.
        spread = np.sqrt(1 / before + 1 / (count - before)) / 2
        surprise = (np.arcsin(np.sqrt(later)) - np.arcsin(np.sqrt(earlier + 0.5 / before).clip(max=1))) / spread
        best = int(surprise.argmax())
        if surprise[best] < 4.5 or later[best] - earlier[best] < 0.04:
            break
        start += int(before[best])
    return start
