"""The beta distribution. SciPy is loaded at the first call, since a worker that only serves never needs it."""

import numpy as np

from calibrant.stats.arrays import Floats


def share_below(a: Floats, b: Floats, value: Floats) -> Floats:
    """The chance that a draw from Beta(a, b) lies below `value`."""
    from scipy.special import betainc

    return np.asarray(betainc(a, b, value), np.float64)


def quantiles(a: Floats | float, b: Floats | float, shares: Floats | float) -> Floats:
    from scipy.special import betaincinv

    return np.asarray(betaincinv(a, b, shares), np.float64)
