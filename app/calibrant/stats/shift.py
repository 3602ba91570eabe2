"""Have categories left their baseline? Exact two-sample tests, valid however often they are read.

A test is made at every 25th answer, and the chance of a false alarm is spread over all tests for all time. The
baseline is treated as the finite sample that it is.
"""

import math

import numpy as np

from calibrant.stats.arrays import Bools, Floats, Ints, normalised
from calibrant.stats.betting import SHIFT_RISK, log_stake

# A distance is measured over this many of the latest answers. A choice: fewer react sooner, and are noisier.
SCORE_WINDOW = 500
# A choice of what matters: a tenth of the answers have moved to other categories.
SMALLEST_SHIFT = 0.1
# A choice: the short window finds a large shift early, and the long one a small shift. They share the risk.
_WINDOWS = (200, SCORE_WINDOW)
# Answers between tests. A choice: testing more often would spread the risk more thinly.
_TEST_EVERY = 25
# The longest window, and the answers that may have come since the last test.
ANSWERS_KEPT = SCORE_WINDOW + _TEST_EVERY
# Half of the risk goes to this many tests. A choice: a longer horizon favours late shifts over early ones.
_STAKE_HORIZON = 1000
# Categories with fewer answers than this are joined. A choice: alone, each would dilute the test and add little to it.
_RARE = 10
# A numerical tolerance: log chances this close are equally likely, whatever their rounding.
_TIE_TOLERANCE = 1e-9


def distance(codes: Ints, baseline: Ints) -> float:
    """The total variation distance from the last of the codes (n,) to the baseline's counts (k,)."""
    baseline_shares = baseline / baseline.sum()
    return float(np.abs(recent_shares(codes, len(baseline)) - baseline_shares).sum() / 2)


def recent_shares(codes: Ints, categories: int) -> Floats:
    recent = codes[-SCORE_WINDOW:]
    return np.bincount(recent, minlength=categories) / len(recent)


def has_shifted(codes: Ints, seen: int, baseline: Ints, tests: int) -> bool:
    """Whether `codes` (n,), the last of `seen`, differ from independent counts (k,) surely and by enough to matter."""
    test_number, since_test = divmod(seen, _TEST_EVERY)
    tested = codes[: len(codes) - since_test]
    log_risk_for_all_time = math.log(SHIFT_RISK / tests / len(_WINDOWS))
    log_risk = log_risk_for_all_time + log_stake(np.array(float(test_number)), horizon=_STAKE_HORIZON)
    for window in _WINDOWS:
        recent = tested[-window:]
        counts = np.bincount(recent, minlength=len(baseline))
        noise = _distance_by_chance(counts, baseline)
        matters = distance(recent, baseline) >= math.hypot(SMALLEST_SHIFT, noise)
        if matters and log_p_value(counts, baseline) <= log_risk:
            return True
    return False


def _distance_by_chance(first: Ints, second: Ints) -> float:
    """The mean distance between two samples of one distribution, as large as these counts (k,)."""
    shares = normalised((first + second).astype(np.float64))
    variances = shares * (1 - shares) * (1 / int(first.sum()) + 1 / second.sum())
    # A normal difference has a mean size of √(2 · variance / π), and the distance is half the sum of those.
    return float(np.sqrt(variances / (2 * math.pi)).sum())


def log_p_value(first: Ints, second: Ints) -> float:
    """That two samples' counts (k,) come from one distribution.

    Each category is tested exactly against those after it. Given the totals these tests are independent, so Fisher's
    method joins them. Rare categories count as one.
    """
    both = first + second
    common = both >= _RARE
    counts = _with_rare_joined(first, common)
    totals = _with_rare_joined(both, common)
    drawn = sum(counts)
    pool = sum(totals)
    log_p_values = []
    for count, total in zip(counts, totals, strict=True):
        if 0 < total < pool:
            log_p_values.append(_log_fisher_exact(count, total, drawn, pool))
        drawn -= count
        pool -= total
    return _fishers_method(log_p_values)


def _with_rare_joined(counts: Ints, common: Bools) -> list[int]:
    """The counts (k,) of the `common` categories (k,), then the sum of the others."""
    joined: list[int] = np.append(counts[common], counts[~common].sum()).tolist()
    return joined


def _fishers_method(log_p_values: list[float]) -> float:
    """One log p-value from independent ones: the tail of the gamma distribution that minus their sum follows."""
    surprise = -sum(log_p_values)
    if surprise <= 0:
        return 0.0
    log_terms = [power * math.log(surprise) - math.lgamma(power + 1) for power in range(len(log_p_values))]
    return float(np.logaddexp.reduce(log_terms)) - surprise


def _log_fisher_exact(count: int, total: int, drawn: int, pool: int) -> float:
    """The log chance of a count no likelier than this, when `drawn` are taken from a `pool` that holds `total`."""
    lowest = max(0, drawn + total - pool)
    highest = min(drawn, total)
    # The hypergeometric chances up to a factor, from the ratio of each count's successor to the count itself.
    counts = np.arange(lowest, highest, dtype=np.float64)
    ratios = (total - counts) * (drawn - counts) / ((counts + 1) * (pool - total - drawn + counts + 1))
    log_mass: Floats = np.concatenate([[0.0], np.cumsum(np.log(ratios))])
    no_likelier = log_mass <= log_mass[count - lowest] + _TIE_TOLERANCE
    return float(np.logaddexp.reduce(log_mass[no_likelier]) - np.logaddexp.reduce(log_mass))
