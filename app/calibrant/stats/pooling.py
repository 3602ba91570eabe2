"""Pool stretches of traffic that were labelled in different ways, to learn an error rate as closely as they allow."""

import numpy as np

from calibrant.stats.arrays import Floats, dense, equal_mass_bands

# Bands of equal mass. A choice: narrow enough that most lie wholly above or below a stretch's threshold.
_BANDS = 25
# Stretches whose worth agrees within this factor were labelled alike.
_ALIKE = 1.5


def by_band(confidence: Floats, say: Floats, worth: Floats) -> Floats:
    """Weights (n,) that leave each band of confidence its mass, and within it trust each stretch as it deserves.

    A stretch that automated half of its answers says little about those, and yet all there is to say about the band
    just under its threshold, where the next threshold will lie.
    """
    if worth.min() == worth.max():
        return say
    band = equal_mass_bands(confidence, say, _BANDS)
    stretch = dense(np.round(np.log(worth) / np.log(_ALIKE)).astype(np.int64))
    cell = dense(band * (stretch.max() + 1) + stretch)
    weight = say / worth
    cell_worth = np.bincount(cell, weight) / np.bincount(cell, weight**2)
    within_band = weight * cell_worth[cell]
    pooled: Floats = within_band * (np.bincount(band, say) / np.bincount(band, within_band))[band]
    return pooled
