"""Leave out labels from before answers got worse: a promise fitted on both sides of a change holds on neither."""

from collections.abc import Mapping

import numpy as np

from calibrant.evidence.columns import Evidence
from calibrant.evidence.gaps import fall_in_confidence
from calibrant.stats.arrays import Bools, first_of_each, positions_by
from calibrant.stats.changepoints import last_rise, rises
from calibrant.wire.traffic import TrafficKey

# The answers that gave the truth least are the ones that 90% sets miss, so they are watched apart.
_WORST_SHARE = 0.1


def last_changes(evidence: Evidence, known: Mapping[TrafficKey, float]) -> dict[TrafficKey, float]:
    """For each kind of traffic that has changed, the time of the first decision after it.

    `evidence` counts, and is oldest first. `known` are the changes that have shown in other ways.
    """
    changes = dict(known)
    on_truth = evidence.raw_on(evidence.gold)
    decided_at = evidence.decided_at
    all_say = evidence.say
    for alike in positions_by(evidence.traffic):
        traffic = evidence.key_at(alike[0])
        since_known = alike[decided_at[alike] >= known.get(traffic, -np.inf)]
        once = since_known[first_of_each(evidence.item[since_known])]
        if not len(once):
            continue
        wrong = evidence.top[once] != evidence.gold[once]
        say = all_say[once]
        among_worst = on_truth[once] <= np.quantile(on_truth[once], _WORST_SHARE, weights=say, method="inverted_cdf")
        if change := max(last_rise(wrong, say), last_rise(wrong & among_worst, say)):
            changes[traffic] = float(decided_at[once[change]])
        elif fell_at := fall_in_confidence(evidence.take(since_known)):
            split = np.searchsorted(decided_at[once], [fell_at])
            # Labels would take days to prove it. It is enough that they do not speak against it.
            if 0 < split[0] < len(once) and rises(wrong, say, split).z_scores[0] >= 0:
                changes[traffic] = fell_at
    return changes


def since(evidence: Evidence, changes: Mapping[TrafficKey, float]) -> Bools:
    """Which answers came after the last change of their kind of traffic."""
    starts = np.array([changes.get(traffic, -np.inf) for traffic in evidence.catalogue.traffic])
    is_current: Bools = evidence.decided_at >= starts[evidence.traffic]
    return is_current
