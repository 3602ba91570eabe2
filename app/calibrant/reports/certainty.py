"""The certainty audit. Expected loss prices an answer at p = 1 as free, so find where real loss sits."""

import numpy as np

from calibrant.reports.evaluation import TEMPERATURES, Evaluation
from calibrant.reports.figures import Certainty, Sensitivity

BAND = 0.05
_CAPS = (1.0, 0.99, 0.95, 0.9)


def certainty(evaluation: Evaluation, band: float = BAND) -> Certainty | None:
    """Over accepted answers: those automated, or all where `max_error` was not used. None when there are none."""
    details = evaluation.sample.details
    accepted = np.array([not (each.served and each.served.automate is False) for each in details], np.bool_)
    if not accepted.any():
        return None
    cost = np.array([1.0 if each.loss is None else each.loss for each in details])[accepted]
    stated = evaluation.served.losses.confidence[accepted]
    loss = cost * (1 - evaluation.served.losses.accuracy[accepted])
    high, low, total = stated >= 1 - band - 1e-12, stated <= band + 1e-12, loss.sum()
    return Certainty(
        band=band,
        n=len(stated),
        high_band_loss_share=loss[high].sum() / total if total else None,
        low_band_loss_share=loss[low].sum() / total if total else None,
        high_band_share=high.mean(),
        exactly_0_or_1=int(np.isin(stated, (0, 1)).sum()),
        expected_loss=cost @ (1 - stated),
        realised_loss=total,
        by_temperature=[
            Sensitivity(setting=value, expected_loss=cost @ (1 - warmed))
            for value, warmed in zip(TEMPERATURES, evaluation.tempered[accepted].T, strict=True)
        ],
        by_cap=[Sensitivity(setting=cap, expected_loss=cost @ (1 - np.minimum(stated, cap))) for cap in _CAPS],
    )
