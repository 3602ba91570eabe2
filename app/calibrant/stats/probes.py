"""The features from which an answer's error is predicted."""

import numpy as np

from calibrant.stats.arrays import TINY, Floats

BASIC_FEATURES = ("options", "entropy", "maximum", "kurtosis", "gap", "purity", "state_length")


def basic_features(probabilities: Floats, state_length: Floats | float) -> Floats:
    """(…, k) gives (features, …).

    Purity is the sum of squares: under a hard label, a calibrated answer's expected error is one minus it.
    Counts and kurtosis enter as logarithms, so that one huge value cannot swamp a linear model.
    """
    width = probabilities.shape[-1]
    rising = np.sort(probabilities, axis=-1).T
    spread = np.square(probabilities - 1 / width)
    variance = np.add.reduce(spread, axis=-1)
    features = np.empty((len(BASIC_FEATURES), *probabilities.shape[:-1]))
    features[0] = np.log(width)
    features[1] = -np.vecdot(probabilities, np.log(probabilities + TINY))
    features[2] = rising[-1]
    features[3] = np.log1p(width * np.vecdot(spread, spread) / (variance * variance + TINY))
    features[4] = rising[-1] - rising[-2] if width > 1 else 1
    features[5] = variance + 1 / width
    features[6] = np.log1p(state_length)
    return features
