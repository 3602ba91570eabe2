"""Two calibrations on the same labelled answers."""

import numpy as np
from pydantic import Field

from calibrant.fitting.sample import collect
from calibrant.reports.evaluation import LEVELS, USUAL_LEVEL, Evaluation, evaluate
from calibrant.reports.figures import Figure, Interval
from calibrant.stats.arrays import mean_and_error
from calibrant.stats.metrics import ece
from calibrant.store import calibrations
from calibrant.store.database import Database
from calibrant.store.decisions import Where
from calibrant.store.labels import Selection, decision_from_end, labelled_answers
from calibrant.wire.labelled import CONTESTED

_MOST_LABELS = 20_000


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


def compare_on_log(database: Database, active: int | None, candidate: int) -> Comparison | None:
    """Two stored calibrations on the latest random labels, leaving out those that a job fitted either of them on."""
    seen = [calibrations.describe(database, each).fitted_through for each in (active, candidate) if each]
    where = Where(after=max(filter(None, (*seen, decision_from_end(database, _MOST_LABELS))), default=None))
    answers = labelled_answers(database, Selection(where))
    sample = collect(each for each in answers if each.truth.random and each.truth.gold != CONTESTED)
    first, second = (calibrations.load(database, each) for each in (active, candidate))
    return compare(evaluate(sample, lambda _: first), evaluate(sample, lambda _: second))


def _side(evaluation: Evaluation) -> Side:
    column, losses = LEVELS.index(USUAL_LEVEL), evaluation.served.losses
    has_set = ~np.isnan(evaluation.sizes[:, column])
    covered = evaluation.score[has_set] >= evaluation.thresholds[has_set, column]
    return Side(
        nll=losses.soft_nll.mean(),
        ece=ece(losses.confidence, losses.proved),
        promised=has_set.mean(),
        coverage=covered.mean() if len(covered) else None,
        set_size=evaluation.sizes[has_set, column].mean() if len(covered) else None,
    )
