"""Leave out labels from before answers got worse: a promise fitted on both sides of a change holds on neither."""

from collections.abc import Mapping

import numpy as np

from calibrant.evidence.columns import NO_SEGMENT, Evidence
from calibrant.evidence.gaps import fall_in_confidence
from calibrant.fitting.segments import ITEMS_FOR_SEGMENT
from calibrant.stats.arrays import Bools, first_of_each, positions_by
from calibrant.stats.changepoints import last_rise, rises
from calibrant.wire.traffic import TrafficKey

# The answers that gave the truth least are the ones that 90% sets miss, so they are watched apart.
_WORST_SHARE = 0.1


def last_changes(evidence: Evidence, known: Mapping[TrafficKey, float]) -> dict[TrafficKey, float]:
    """For each kind of traffic that has changed, the time of the first decision after it.

    `evidence` counts, and is oldest first. `known` are the changes that have shown in other ways.
    """
    current = evidence.only(since(evidence, known))
    by_family = {
        current.key_at(at[0]).family: _changes_by_segment(current.take(at)) for at in positions_by(current.family)
    }
    changes = dict(known)
    for traffic in evidence.catalogue.traffic:
        by_segment = by_family.get(traffic.family, {})
        if change := by_segment.get(traffic.segment, by_segment.get(None)):
            changes[traffic] = max(change, known.get(traffic, 0))
    return changes


def since(evidence: Evidence, changes: Mapping[TrafficKey, float]) -> Bools:
    """Which answers came after the last change of their kind of traffic."""
    starts = np.array([changes.get(traffic, -np.inf) for traffic in evidence.catalogue.traffic])
    is_current: Bools = evidence.decided_at >= starts[evidence.traffic]
    return is_current


def _changes_by_segment(family: Evidence) -> dict[str | None, float | None]:
    """For each large segment, and under None for the rest. A change too small to show in any may show in all."""
    segment = family.segment
    codes = np.where(np.bincount(segment)[segment] >= ITEMS_FOR_SEGMENT, segment, NO_SEGMENT)
    parts = {family.catalogue.segments[codes[at[0]]]: at for at in positions_by(codes)}
    if len(parts) == 1:
        return {None: _last_change(family)}
    own = {name: family.take(at).with_own_turns() if name else family.take(at) for name, at in parts.items()}
    changes = {name: _last_change(evidence) for name, evidence in own.items()}
    unchanged = [name for name, change in changes.items() if change is None]
    if len(unchanged) > 1:
        together = family.take(np.sort(np.concatenate([parts[name] for name in unchanged])))
        if change := _last_change(together):
            changes |= {name: change for name in unchanged if not _speaks_against(own[name], change)}
    return changes


def _last_change(evidence: Evidence) -> float | None:
    once = evidence.take(first_of_each(evidence.item))
    wrong = once.top != once.gold
    on_truth = once.raw_on(once.gold)
    among_worst = on_truth <= np.quantile(on_truth, _WORST_SHARE, weights=once.say, method="inverted_cdf")
    if change := max(last_rise(wrong, once.say), last_rise(wrong & among_worst, once.say)):
        return float(once.decided_at[change])
    # Labels would take days to prove it. It is enough that they do not speak against it.
    fell_at = fall_in_confidence(evidence)
    has_both_sides = fell_at and once.decided_at[0] < fell_at <= once.decided_at[-1]
    return fell_at if fell_at and has_both_sides and not _speaks_against(once, fell_at) else None


def _speaks_against(evidence: Evidence, change: float) -> bool:
    """Whether it has had fewer errors since then."""
    split = np.searchsorted(evidence.decided_at, [change])
    if not 0 < split[0] < len(evidence):
        return False
    return bool(rises(evidence.top != evidence.gold, evidence.say, split).z_scores[0] < 0)
