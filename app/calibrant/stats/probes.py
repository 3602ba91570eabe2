"""The features from which an answer's error is predicted."""

import numpy as np
from numpy.typing import ArrayLike

from calibrant.stats.arrays import TINY, Floats

BASIC_FEATURES = ("options", "state_length", "kurtosis", "entropy", "maximum", "gap", "purity")


def basic_features(probabilities: Floats, state_length: ArrayLike) -> Floats:
    """(n, k) and (n,) give (n, features).

    Purity is the sum of squares: under a hard label, a calibrated answer's expected error is one minus it.
    Counts, lengths and kurtosis enter as logarithms, so that one huge value cannot swamp a linear model.
    """
    count, width = probabilities.shape
    rising = probabilities.copy()
    rising.sort()
    spread = np.square(probabilities - 1 / width)
    purity = np.vecdot(probabilities, probabilities)
    features = np.empty((count, len(BASIC_FEATURES)))
    features[:, 0] = width
    features[:, 1] = state_length
    features[:, 2] = np.vecdot(spread, spread) / (np.square(purity - 1 / width) / width + TINY)
    np.log1p(features[:, :3], out=features[:, :3])
    features[:, 3] = -np.vecdot(probabilities, np.log(probabilities + TINY))
    features[:, 4] = highest = rising[:, -1]
    features[:, 5] = highest - rising[:, -2] if width > 1 else 1
    features[:, 6] = purity
    return features
