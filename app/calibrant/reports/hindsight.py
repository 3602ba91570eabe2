"""What a threshold on the probability would have done. These are observations, and promise nothing."""

import math

import numpy as np

from calibrant.reports.figures import Automation, RecallRule
from calibrant.stats.arrays import Bools, Floats, Ints, dense
from calibrant.stats.metrics import Losses, error_curve

_CURVE_POINTS = 60
# Margins for rounding, in a share or a probability and in a count.
_ROUNDING = 1e-12
_COUNT_ROUNDING = 1e-9


def automation(losses: Losses) -> list[Automation]:
    """Error against the share automated, at thresholds that really exist."""
    if not len(losses.confidence):
        return []
    thresholds, shares, errors = error_curve(losses.confidence, losses.accuracy)
    even_shares = np.linspace(0, 1, _CURVE_POINTS + 1)[1:]
    points = np.unique(np.searchsorted(shares, even_shares - _ROUNDING))
    return [Automation(threshold=thresholds[at], automated=shares[at], error=errors[at]) for at in points]


def recall_rule(on_yes: Floats, is_yes: Bools, items: Ints, target: float) -> RecallRule | None:
    """For nouls (n,). One half of the items chooses the threshold, and the other tries it."""
    choosing = dense(items) % 2 == 0
    falling = np.sort(on_yes[choosing & is_yes])[::-1]
    if not len(falling) or choosing.all():
        return None
    to_catch = math.ceil(target * len(falling) - _COUNT_ROUNDING)
    threshold = falling[to_catch - 1]
    flagged = on_yes[~choosing] >= threshold - _ROUNDING
    wanted = is_yes[~choosing]
    catches = int((flagged & wanted).sum())
    return RecallRule(
        target=target,
        threshold=threshold,
        n=len(wanted),
        catches=catches,
        misses=int(wanted.sum()) - catches,
        false_alarms=int(flagged.sum()) - catches,
        precision=catches / flagged.sum() if flagged.any() else None,
        recall=catches / wanted.sum() if wanted.any() else None,
    )
