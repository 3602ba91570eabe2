"""Should a candidate replace the active calibration?"""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from calibrant.calibration.lookup import Calibrator
from calibrant.feedback.traffic import Traffic
from calibrant.reports.comparison import Comparison
from calibrant.reports.evaluation import LEVELS, Evaluation, by_group
from calibrant.stats.arrays import Bools, first_of_each
from calibrant.stats.betting import SMALLEST_GAP

_RISK = 0.002


class Judgement(NamedTuple):
    better: bool
    reason: str


def judge(
    traffic: Traffic,
    active: Calibrator,
    candidate: Calibrator,
    unseen: Evaluation,
    trial: Evaluation | None,
    comparison: Comparison | None,
) -> Judgement:
    """`unseen` is the active calibration on the labels that it never saw, and `trial` the candidate's stand-in."""
    broken = _broken_groups(unseen)
    if trial and (short := _broken_groups(trial)):
        remedy = "traffic is changing, so label more of the newest and use fewer days"
        return Judgement(
            False, f"not better: on the latest labels, a fit on the earlier ones fails in {short[0]}; {remedy}"
        )
    if lost := traffic.promise_lost(active, candidate, broken):
        return Judgement(
            False, f"not better: {lost.question} in {lost.language} would lose {lost.what}; label more of it"
        )
    if comparison and comparison.interval[0] > 0:
        return Judgement(
            True, f"better: log loss is {comparison.nll_gain:.3f} lower on {comparison.items:,} later items"
        )
    if broken and trial:
        return Judgement(True, f"better: it replaces the promise that no longer holds in {broken[0]}")
    if gained := traffic.promise_lost(candidate, active):
        return Judgement(
            True, f"better: it gives {gained.what} to {gained.question} in {gained.language}, which has none"
        )
    if not comparison:
        return Judgement(
            False, "not shown to be better: too few labels are newer than the active calibration; label more"
        )
    return Judgement(False, f"not shown to be better on {comparison.items:,} later items; keep the active calibration")


def _broken_groups(evaluation: Evaluation) -> list[str]:
    """Those whose sets or automation clearly fail more often than they promise."""
    found = []
    for group, whole in by_group(evaluation):
        part = whole.take(first_of_each(whole.sample.item))
        losses = part.served.losses
        checks = [
            ((part.score < thresholds)[~np.isnan(thresholds)], 1 - level)
            for level, thresholds in zip(LEVELS, part.thresholds.T, strict=True)
        ]
        checks += [(losses.accuracy[losses.confidence >= cut] == 0, level) for level, cut in group.max_error.pairs]
        risk = _RISK / len(evaluation.groups)
        if any(_too_many(failed, allowed, risk) for failed, allowed in checks):
            found.append(group.name)
    return found


def _too_many(failed: Bools, allowed: float, risk: float) -> bool:
    """Beyond the little that a fit's own sampling error explains."""
    tolerated = allowed + min(allowed, SMALLEST_GAP) / 2
    return bool(failed.any() and bdtr(int((~failed).sum()), len(failed), 1 - tolerated) < risk)
