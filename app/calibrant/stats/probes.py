"""The features from which an answer's error is predicted."""

import numpy as np
from numpy.typing import ArrayLike

from calibrant.stats.arrays import TINY, Floats

BASIC_FEATURES = ("options", "state_length", "kurtosis", "entropy", "maximum", "gap", "purity")
# Their columns.
_OPTIONS, _STATE_LENGTH, _KURTOSIS, _ENTROPY, _MAXIMUM, _GAP, _PURITY = range(len(BASIC_FEATURES))


def basic_features(probabilities: Floats, state_length: ArrayLike) -> Floats:
    """(n, k) and (n,) give (n, features).

    Purity is the sum of squares: under a hard label, a calibrated answer's expected error is one minus it.
    Counts, lengths and kurtosis enter as logarithms, so that one huge value cannot swamp a linear model.
    """
    count, width = probabilities.shape
    rising = probabilities.copy()
    rising.sort()
    highest = rising[:, -1]
    purity = np.vecdot(probabilities, probabilities)
    squared_deviations = np.square(probabilities - 1 / width)
    # The sum of those squares, which follows from the purity.
    spread = purity - 1 / width

    features = np.empty((count, len(BASIC_FEATURES)))
    features[:, _OPTIONS] = width
    features[:, _STATE_LENGTH] = state_length
    features[:, _KURTOSIS] = np.vecdot(squared_deviations, squared_deviations) / (np.square(spread) / width + TINY)
    unbounded = features[:, :_ENTROPY]
    np.log1p(unbounded, out=unbounded)
    features[:, _ENTROPY] = -np.vecdot(probabilities, np.log(probabilities + TINY))
    features[:, _MAXIMUM] = highest
    features[:, _GAP] = highest - rising[:, -2] if width > 1 else 1
    features[:, _PURITY] = purity
    return features
