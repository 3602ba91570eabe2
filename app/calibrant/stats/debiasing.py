"""The expected calibration error without the noise that adds to it.

Even perfect probabilities miss in every bin of a sample, so ECE as it is usually measured is too high.
"""

from typing import NamedTuple

import numpy as np

from calibrant.stats.arrays import Floats, Ints, dense

_DRAWS = 400
# The multiples of the measured gaps that are tried as the true ones.
_SHRINKAGES = np.linspace(0, 1, 21)
_UPPER_QUANTILE = 0.975
_Z_95 = 1.959964


class Debiased(NamedTuple):
    """`low` and `high` hold the true figure at least 95 times in 100."""

    value: float
    low: float
    high: float


def debiased_ece(confidence: Floats, right: Floats, bins: Ints, items: Ints, weights: Floats) -> Debiased:
    """All are (n,). The value is the size of true gaps which, with this sample's noise, would measure as these do.

    Noise can only raise the measured figure on average, which gives the high end. It raises it by no more than its own
    size, which gives the low end.
    """
    shares = weights / weights.sum()
    gaps = np.bincount(bins, shares * (confidence - right))
    errors = _standard_errors(confidence, right, bins, items, shares)
    noise = errors * np.random.default_rng(0).standard_normal((_DRAWS, len(gaps)))
    measured = np.abs(gaps).sum()

    would_measure = np.abs(_SHRINKAGES[:, None, None] * gaps + noise).sum(axis=-1).mean(axis=-1)
    value = measured * np.interp(measured, np.maximum.accumulate(would_measure), _SHRINKAGES)
    margin = _Z_95 * np.sqrt(errors @ errors)
    most_noise = np.quantile(np.abs(noise).sum(axis=-1), _UPPER_QUANTILE)
    # Gaps that all lie on one side show in their sum, where the noise cancels.
    low = max(measured - most_noise, abs(gaps.sum()) - margin, 0)
    return Debiased(float(max(value, low)), float(low), float(min(measured + margin, 1)))


def _standard_errors(confidence: Floats, right: Floats, bins: Ints, items: Ints, shares: Floats) -> Floats:
    """Of each bin's gap: as its items scatter, or as its confidence foresees if that is more."""
    mass = np.bincount(bins, shares)
    gap = confidence - right
    mean_gap = np.bincount(bins, shares * gap)[bins] / mass[bins]
    cells, cell_of = np.unique(dense(items) * len(mass) + bins, return_inverse=True)
    bin_of_cell = cells % len(mass)
    scatter = np.bincount(bin_of_cell, np.bincount(cell_of, shares * (gap - mean_gap)) ** 2)
    foreseen = np.bincount(bins, shares**2 * confidence * (1 - confidence))
    errors: Floats = np.sqrt(np.maximum(scatter, foreseen))
    return errors
