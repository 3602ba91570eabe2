"""What a threshold on the probability would have done. These are observations, and promise nothing."""

import numpy as np

from calibrant.evidence.columns import Evidence
from calibrant.reports.figures import Automation, RecallRule
from calibrant.stats.arrays import Bools, Floats, dense
from calibrant.stats.metrics import Losses, error_curve

_CURVE_POINTS = 60
# A margin for rounding.
_ROUNDING = 1e-12


def automation(losses: Losses, weights: Floats) -> list[Automation]:
    """Error against the share automated, at thresholds that really exist."""
    if not len(losses.confidence):
        return []
    thresholds, shares, errors = error_curve(losses.confidence, losses.accuracy, weights)
    even_shares = np.linspace(0, 1, _CURVE_POINTS + 1)[1:]
    points = np.unique(np.searchsorted(shares, even_shares - _ROUNDING))
    return [Automation(threshold=thresholds[at], automated=shares[at], error=errors[at]) for at in points]


def recall_rule(on_yes: Floats, is_yes: Bools, evidence: Evidence, target: float) -> RecallRule | None:
    """For nouls (n,). One half of the items chooses the threshold, and the other tries it."""
    choosing = dense(evidence.item) % 2 == 0
    at = np.flatnonzero(choosing & is_yes)
    if not len(at) or choosing.all():
        return None
    falling = at[np.argsort(-on_yes[at], kind="stable")]
    caught = np.cumsum(evidence.weight[falling])
    threshold = on_yes[falling[np.searchsorted(caught, target * caught[-1] * (1 - _ROUNDING))]]
    flagged = on_yes[~choosing] >= threshold - _ROUNDING
    wanted = is_yes[~choosing]
    weights = evidence.weight[~choosing]
    catches = int((flagged & wanted).sum())
    return RecallRule(
        target=target,
        threshold=threshold,
        n=len(wanted),
        catches=catches,
        misses=int(wanted.sum()) - catches,
        false_alarms=int(flagged.sum()) - catches,
        precision=np.average(wanted[flagged], weights=weights[flagged]) if flagged.any() else None,
        recall=np.average(flagged[wanted], weights=weights[wanted]) if wanted.any() else None,
    )
