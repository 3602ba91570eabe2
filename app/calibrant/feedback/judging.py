"""Should a candidate replace the active calibration?"""

from typing import NamedTuple

from scipy.special import bdtr

from calibrant.calibration.lookup import Calibrator
from calibrant.evidence.columns import Evidence
from calibrant.feedback.traffic import Traffic
from calibrant.promises.asks import every_ask
from calibrant.reports.comparison import Comparison, compare
from calibrant.reports.evaluation import by_group, evaluate
from calibrant.stats.arrays import Bools, first_of_each
from calibrant.stats.betting import SMALLEST_GAP

# For each of the two dozen levels that are checked, shared among the groups: about 5% in all. A choice.
_RISK = 0.002


class Rehearsal(NamedTuple):
    """A stand-in for the candidate, fitted on the earlier labels alone, and the `later` ones to try it on."""

    stand_in: Calibrator
    later: Evidence


class Judgement(NamedTuple):
    better: bool
    reason: str
    comparison: Comparison | None


def judge(
    traffic: Traffic, active: Calibrator, candidate: Calibrator, unseen: Evidence, rehearsal: Rehearsal | None
) -> Judgement:
    """`unseen` are the labels that the active calibration was not fitted on."""
    comparison = compare(rehearsal.later, active, rehearsal.stand_in) if rehearsal else None
    broken = _broken_groups(unseen, active)

    def better(why: str) -> Judgement:
        return Judgement(True, f"better: {why}", comparison)

    def not_better(reason: str) -> Judgement:
        return Judgement(False, reason, comparison)

    if rehearsal and (failing := _broken_groups(rehearsal.later, rehearsal.stand_in)):
        remedy = "traffic is changing, so label more of the newest and use fewer days"
        cause = f"on the latest labels, a fit on the earlier ones fails in {failing[0]}"
        return not_better(f"not better: {cause}; {remedy}")
    if lost := traffic.loss(active, candidate, false_groups=broken):
        return not_better(f"not better: {lost.question} in {lost.language} would lose {lost.what}; label more of it")
    if comparison and comparison.interval[0] > 0:
        return better(f"log loss is {comparison.nll_gain:.3f} lower on {comparison.items:,} later items")
    if broken and rehearsal:
        return better(f"it replaces the promise that no longer holds in {broken[0]}")
    if gained := traffic.loss(candidate, active):
        return better(f"it gives {gained.what} to {gained.question} in {gained.language}, which has none")
    if not comparison:
        return not_better("not shown to be better: too few labels are newer than the active calibration; label more")
    return not_better(f"not shown to be better on {comparison.items:,} later items; keep the active calibration")


def _broken_groups(evidence: Evidence, calibrator: Calibrator) -> list[str]:
    """Those with a promise that clearly fails more often than it may."""
    asks = every_ask(lambda kind: kind.checked_levels)
    groups = list(by_group(evidence, calibrator))
    broken = []
    for group, own in groups:
        once_an_item = own.take(first_of_each(own.item))
        for ask, outcomes in evaluate(once_an_item, lambda _: calibrator, asks).outcomes.items():
            if _too_many(outcomes.failed[outcomes.about], ask.kind.failure_rate(ask.level), _RISK / len(groups)):
                broken.append(group.name)
                break
    return broken


def _too_many(failed: Bools, allowed: float, risk: float) -> bool:
    """Beyond the little that a fit's own sampling error explains."""
    tolerated = allowed + min(allowed, SMALLEST_GAP) / 2
    kept = int((~failed).sum())
    return bool(failed.any() and bdtr(kept, len(failed), 1 - tolerated) < risk)
