"""Leave out labels from before answers got worse: a promise fitted on both sides of a change holds on neither."""

import numpy as np

from calibrant.evidence.columns import Evidence
from calibrant.stats.arrays import Bools, first_of_each, positions_by
from calibrant.stats.shift import last_rise

# The answers that gave the truth least are the ones that 90% sets miss, so they are watched apart.
_WORST_SHARE = 0.1


def since_last_change(evidence: Evidence) -> Bools:
    """Which answers (oldest first) to keep, for each kind of traffic."""
    keep = np.ones(len(evidence), np.bool_)
    on_truth = evidence.raw_on(evidence.gold)
    for alike in positions_by(evidence.traffic):
        once = alike[first_of_each(evidence.item[alike])]
        wrong = evidence.top[once] != evidence.gold[once]
        among_worst = on_truth[once] <= np.quantile(on_truth[once], _WORST_SHARE)
        change = max(last_rise(wrong), last_rise(wrong & among_worst))
        keep[alike[alike < once[change]]] = False
    return keep
