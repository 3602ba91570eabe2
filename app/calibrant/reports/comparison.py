"""Two calibrations on the same labelled answers."""

from pydantic import Field

from calibrant.calibration.lookup import Calibrator
from calibrant.evidence.columns import Evidence
from calibrant.promises.asks import Ask
from calibrant.promises.coverage import Coverage
from calibrant.reports.evaluation import Evaluation, evaluate
from calibrant.reports.figures import Figure, Interval
from calibrant.stats.arrays import mean_and_error
from calibrant.stats.metrics import ece

_SETS = Ask(Coverage, 0.9)
# A choice: with fewer items, a normal interval means little.
_ITEMS_FOR_INTERVAL = 10
# The standard errors on each side of a 95% normal interval.
_STANDARD_ERRORS = 1.96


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


def compare(evidence: Evidence, active: Calibrator, candidate: Calibrator) -> Comparison | None:
    """None with too few items for an interval."""
    if evidence.items < _ITEMS_FOR_INTERVAL:
        return None
    before = evaluate(evidence, lambda _: active, [_SETS])
    after = evaluate(evidence, lambda _: candidate, [_SETS])
    gain, error = mean_and_error(before.served.losses.soft_nll - after.served.losses.soft_nll, evidence.item)
    return Comparison(
        answers=len(evidence),
        items=evidence.items,
        active=_side(before),
        candidate=_side(after),
        nll_gain=gain,
        interval=(gain - _STANDARD_ERRORS * error, gain + _STANDARD_ERRORS * error),
    )


def _side(evaluation: Evaluation) -> Side:
    losses = evaluation.served.losses
    outcomes = evaluation.outcomes[_SETS]
    has_set = outcomes.made
    return Side(
        nll=losses.soft_nll.mean(),
        ece=ece(losses.confidence, losses.proved),
        promised=has_set.mean(),
        coverage=(~outcomes.failed[has_set]).mean() if has_set.any() else None,
        set_size=outcomes.set_size[has_set].mean() if has_set.any() else None,
    )
