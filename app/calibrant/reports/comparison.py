"""Two calibrations on the same labelled answers."""

import numpy as np
from pydantic import Field

from calibrant.reports.evaluation import LEVELS, USUAL_LEVEL, Evaluation
from calibrant.reports.figures import Figure, Interval
from calibrant.stats.arrays import mean_and_error
from calibrant.stats.metrics import ece


class Side(Figure):
    nll: float
    ece: float
    promised: float = Field(description="The share of answers that get a set at 0.9")
    coverage: float | None = Field(description="Of those answers")
    set_size: float | None


class Comparison(Figure):
    answers: int
    items: int
    active: Side
    candidate: Side
    nll_gain: float = Field(description="The active calibration's log loss less the candidate's")
    interval: Interval = Field(description="95%, paired, by item")


def compare(active: Evaluation, candidate: Evaluation) -> Comparison | None:
    """None with too few items for an interval."""
    sample = active.sample
    if sample.items < 10:
        return None
    gain, error = mean_and_error(active.served.losses.soft_nll - candidate.served.losses.soft_nll, sample.item)
    return Comparison(
        answers=len(sample),
        items=sample.items,
        active=_side(active),
        candidate=_side(candidate),
        nll_gain=gain,
        interval=(gain - 1.96 * error, gain + 1.96 * error),
    )


def _side(evaluation: Evaluation) -> Side:
    column, losses = LEVELS.index(USUAL_LEVEL), evaluation.served.losses
    has_set = ~np.isnan(evaluation.sizes[:, column])
    covered = evaluation.score[has_set] >= evaluation.thresholds[has_set, column]
    return Side(
        nll=losses.soft_nll.mean(),
        ece=ece(losses.confidence, evaluation.proved),
        promised=has_set.mean(),
        coverage=covered.mean() if len(covered) else None,
        set_size=evaluation.sizes[has_set, column].mean() if len(covered) else None,
    )
