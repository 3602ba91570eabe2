"""Two calibrations on the same labelled answers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from calibrant.calibration.lookup import Calibrator
from calibrant.evidence.columns import Evidence
from calibrant.promises.asks import Ask
from calibrant.promises.coverage import Coverage
from calibrant.reports.evaluation import Evaluation, evaluate, judged_by
from calibrant.reports.figures import Figure, Interval
from calibrant.stats.arrays import Bools, mean_and_error
from calibrant.stats.metrics import Z_95, ece

SETS = Ask(Coverage, 0.9)
# A choice: with fewer items, a normal interval means little.
_ITEMS_FOR_INTERVAL = 10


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


class Part(NamedTuple):
    """Some evidence under the active calibration and under the candidate, and which of it (n,) to compare them on."""

    active: Evaluation
    candidate: Evaluation
    among: Bools


def compare(evidence: Evidence, active: Calibrator, candidate: Calibrator) -> Comparison | None:
    before = evaluate(evidence, lambda _: active, [SETS])
    after = evaluate(evidence, lambda _: candidate, [SETS])
    return compare_parts([Part(before, after, judged_by(evidence, active) & judged_by(evidence, candidate))])


def compare_parts(parts: list[Part]) -> Comparison | None:
    """None with too few items for an interval."""

    def joined(column_of: Callable[[Part], NDArray[Any]]) -> NDArray[Any]:
        return np.concatenate([column_of(part)[part.among] for part in parts])

    items = joined(lambda part: part.active.evidence.item)
    weights = joined(lambda part: part.active.evidence.say)
    item_count = len(np.unique(items))
    if item_count < _ITEMS_FOR_INTERVAL:
        return None

    def side(of: Callable[[Part], Evaluation]) -> Side:
        has_set = joined(lambda part: of(part).outcomes[SETS].made)
        covered = ~joined(lambda part: of(part).outcomes[SETS].failed)[has_set]
        sizes = joined(lambda part: of(part).outcomes[SETS].set_size)[has_set]
        confidence = joined(lambda part: of(part).served.losses.confidence)
        return Side(
            nll=np.average(joined(lambda part: of(part).served.losses.soft_nll), weights=weights),
            ece=ece(confidence, joined(lambda part: of(part).served.losses.proved), weights),
            promised=np.average(has_set, weights=weights),
            coverage=np.average(covered, weights=weights[has_set]) if has_set.any() else None,
            set_size=np.average(sizes, weights=weights[has_set]) if has_set.any() else None,
        )

    gains = joined(lambda part: part.active.served.losses.soft_nll - part.candidate.served.losses.soft_nll)
    gain, error = mean_and_error(gains, items, weights)
    return Comparison(
        answers=len(items),
        items=item_count,
        active=side(lambda part: part.active),
        candidate=side(lambda part: part.candidate),
        nll_gain=gain,
        interval=(gain - Z_95 * error, gain + Z_95 * error),
    )
