"""The certainty audit. Expected loss prices an answer at p = 1 as free, so find where real loss sits."""

import numpy as np

from calibrant.reports.evaluation import Evaluation, Treated
from calibrant.reports.figures import Certainty, Sensitivity
from calibrant.stats.arrays import pick
from calibrant.stats.scaling import Temperature

BAND = 0.05
_TEMPERATURES = (0.5, 1.0, 2.0, 4.0)
_CAPS = (1.0, 0.99, 0.95, 0.9)
# So that 1 - 0.05 reaches 0.95.
_ROUNDING = 1e-12


class CertaintyAudit:
    """Shown each block, it keeps the top probability at other temperatures."""

    def __init__(self, count: int) -> None:
        self._tempered = np.empty((count, len(_TEMPERATURES)))

    def put(self, treated: Treated) -> None:
        probabilities = treated.calibrated.probabilities
        top = treated.calibrated.top
        for column, temperature in enumerate(_TEMPERATURES):
            restated = Temperature(temperature).belief(probabilities)
            self._tempered[treated.block.at, column] = pick(restated, top)

    def figures(self, evaluation: Evaluation, band: float = BAND) -> Certainty | None:
        """Over accepted answers: those automated, or all where nobody asked what to automate. None without any."""
        accepted = evaluation.evidence.treated(lambda treatment: treatment.automate is not False, np.bool_)
        if not accepted.any():
            return None
        weights = evaluation.evidence.weight[accepted]
        cost = evaluation.evidence.cost[accepted] * weights / weights.mean()
        stated = evaluation.served.losses.confidence[accepted]
        loss = cost * (1 - evaluation.served.losses.accuracy[accepted])
        total_loss = loss.sum()
        in_high_band = stated >= 1 - band - _ROUNDING
        in_low_band = stated <= band + _ROUNDING
        return Certainty(
            band=band,
            n=len(stated),
            high_band_loss_share=loss[in_high_band].sum() / total_loss if total_loss else None,
            low_band_loss_share=loss[in_low_band].sum() / total_loss if total_loss else None,
            high_band_share=np.average(in_high_band, weights=weights),
            exactly_0_or_1=int(np.isin(stated, (0, 1)).sum()),
            expected_loss=cost @ (1 - stated),
            realised_loss=total_loss,
            by_temperature=[
                Sensitivity(setting=temperature, expected_loss=cost @ (1 - self._tempered[accepted, column]))
                for column, temperature in enumerate(_TEMPERATURES)
            ],
            by_cap=[Sensitivity(setting=cap, expected_loss=cost @ (1 - np.minimum(stated, cap))) for cap in _CAPS],
        )
