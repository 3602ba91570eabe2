"""Is a calibration being measured on the answers that it was fitted on? Text knows those by heart."""

from calibrant.calibration.lookup import Calibrator
from calibrant.evidence.columns import Evidence
from calibrant.evidence.counting import counted
from calibrant.reports.evaluation import by_group, evaluate
from calibrant.stats.metrics import wilson

# Enough answers to tell.
_MOST_ANSWERS = 2000
# New answers may be a little easier by chance, and a whole fit is a little better than its held-out figure. A choice.
_SHARE_OF_ERRORS = 0.75


def flattered_groups(evidence: Evidence, calibrator: Calibrator) -> list[str]:
    """Those that read text, and surely make far fewer errors here than they did on held-out answers."""
    names = []
    for group, own in by_group(counted(evidence), calibrator) if calibrator.reads_text else ():
        if group.reads_text and group.held_out_accuracy is not None:
            some = own.take(slice(_MOST_ANSWERS))
            is_wrong = evaluate(some, lambda _: calibrator).served.top != some.gold
            _, most_wrong = wilson(is_wrong, some.item, some.weight)
            if most_wrong < _SHARE_OF_ERRORS * (1 - group.held_out_accuracy):
                names.append(group.name)
    return names
