"""How much would be automated with more labels? Simulate larger samples, and the test that each would have to pass."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from calibrant.stats.arrays import Floats
from calibrant.stats.risk import RISK, Ranking

MULTIPLES = (2, 4, 8)
_BANDS = 50
_DRAWS = 100
# The middle and the ends of a range that holds 8 results in 10.
_QUANTILES = (0.1, 0.5, 0.9)
_Z = NormalDist().inv_cdf(1 - RISK)


class Prospect(NamedTuple):
    """The share automated with this `multiple` of the labels."""

    multiple: int
    low: float
    likely: float
    high: float


def forecast(ranking: Ranking, levels: tuple[float, ...], fastest_learning: float) -> dict[float, list[Prospect]]:
    """By error level. More labels tighten the test, and may also teach the ranking.

    Its errors then fall as labels to the power of minus something, which is drawn between 0 and `fastest_learning`.
    """
    random = np.random.default_rng(0)
    multiples = np.array(MULTIPLES, np.float64)[:, None, None]
    band_size, band_errors = ranking.bands(_BANDS)
    plausible_errors = random.gamma(band_errors, size=(_DRAWS, _BANDS))
    learning = random.uniform(0, fastest_learning, (_DRAWS, 1))
    # (multiples, draws, bands)
    expected_errors = plausible_errors * multiples ** (1 - learning)
    errors = random.poisson(expected_errors).cumsum(axis=-1)
    foreseen_errors = (band_errors * multiples ** (1 - learning)).cumsum(axis=-1)
    answers = band_size * multiples * np.arange(1, _BANDS + 1)

    prospects = {}
    for level in levels:
        shares = _bands_automated(errors, foreseen_errors, answers, level) / _BANDS
        low, likely, high = np.quantile(shares, _QUANTILES, axis=-1)
        # A cut lies anywhere in the band where its sequence ends.
        low = np.maximum(low - 0.5 / _BANDS, 0)
        high = np.minimum(high + 1 / _BANDS, 1)
        prospects[level] = list(map(Prospect, MULTIPLES, low.tolist(), likely.tolist(), high.tolist()))
    return prospects


def _bands_automated(errors: Floats, foreseen_errors: Floats, answers: Floats, level: float) -> Floats:
    """As `risk.safe_cuts` would find, from running totals (…, bands) and with the binomial test approximated."""
    spread = np.sqrt(answers * level * (1 - level))
    # The binomial's quantile, corrected for its skew and for whole counts.
    most_errors = answers * level - _Z * spread + (_Z**2 - 1) / 6 - 0.5
    strength = (answers * level - foreseen_errors) / spread
    start = np.where(most_errors >= 0, strength, -np.inf).argmax(axis=-1)
    ends_sequence = (errors > most_errors) & (np.arange(_BANDS) >= start[..., None])
    end = np.where(ends_sequence.any(axis=-1), ends_sequence.argmax(axis=-1), _BANDS)
    return np.where(end > start, end, 0.0)
