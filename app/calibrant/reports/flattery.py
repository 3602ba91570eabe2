"""Is a calibration being measured on the answers that it was fitted on?"""

from calibrant.calibration.groups import Group
from calibrant.calibration.lookup import Calibrator
from calibrant.evidence.columns import Evidence
from calibrant.evidence.counting import counted
from calibrant.evidence.keepsakes import are_mostly_among
from calibrant.reports.evaluation import by_group, evaluate
from calibrant.stats.metrics import wilson

# Enough answers to tell.
_MOST_ANSWERS = 2000
# New answers may be a little easier by chance, and a whole fit is a little better than its held-out figure. A choice.
_SHARE_OF_ERRORS = 0.75


def flattered_groups(evidence: Evidence, calibrator: Calibrator) -> list[str]:
    return [
        group.name
        for group, own in by_group(counted(evidence), calibrator)
        if are_mostly_among(own, group.keepsakes) or _knows_by_heart(group, own, calibrator)
    ]


def _knows_by_heart(group: Group, evidence: Evidence, calibrator: Calibrator) -> bool:
    """Whether it reads text, and surely makes far fewer errors here than on held-out answers, whatever their ids."""
    if not group.reads_text or group.held_out_accuracy is None:
        return False
    some = evidence.take(slice(_MOST_ANSWERS))
    is_wrong = evaluate(some, lambda _: calibrator).served.top != some.gold
    _, most_wrong = wilson(is_wrong, some.item, some.weight)
    return most_wrong < _SHARE_OF_ERRORS * (1 - group.held_out_accuracy)
