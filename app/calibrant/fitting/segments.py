"""Decide which segments of a question get thresholds of their own."""

from typing import NamedTuple

import numpy as np

from calibrant.evidence.columns import NO_SEGMENT, Evidence
from calibrant.fitting.grouping import ITEMS_FOR_FIT, ITEMS_FOR_LANGUAGE
from calibrant.stats.arrays import Floats, Ints, dense, first_of_each, positions_by

ITEMS_FOR_SEGMENT = ITEMS_FOR_LANGUAGE
# In one group. A choice, which bounds the file, the metrics and the monitor's work.
MOST_SEGMENTS = 256


class Precedent(NamedTuple):
    """From earlier fits: the `segments` that had their own thresholds, and what became of the rest's."""

    segments: frozenset[str] = frozenset()
    rest_has_changed: bool = False
    rest_has_borrowed: bool = False


NO_PRECEDENT = Precedent()


class Division(NamedTuple):
    """By segment, and under None for the rest, the answers that its thresholds are to rest on."""

    cohorts: dict[str | None, Ints]
    rest_borrows: bool = False


def gains_own_thresholds(evidence: Evidence, precedent: Precedent) -> bool:
    """Whether a segment, or a rest that had to borrow, now has the labels for them."""
    cohorts = _by_cohort(evidence, precedent)
    has_new_segment = not cohorts.keys() <= {None, *precedent.segments}
    return has_new_segment or (precedent.rest_has_borrowed and _can_stand_alone(evidence, cohorts[None]))


def divide(evidence: Evidence, losses: Floats, precedent: Precedent) -> Division:
    """A rest with next to no labels borrows those of the segment with the highest held-out `losses` (n,)."""
    cohorts = _by_cohort(evidence, precedent)
    lenders = [at for name, at in cohorts.items() if name is not None and len(at)]
    if not lenders or precedent.rest_has_changed or _can_stand_alone(evidence, cohorts[None]):
        return Division(cohorts)
    say = evidence.say
    hardest = max(lenders, key=lambda at: np.average(losses[at], weights=say[at]))
    return Division(cohorts | {None: np.union1d(cohorts[None], hardest)}, rest_borrows=True)


def _by_cohort(evidence: Evidence, precedent: Precedent) -> dict[str | None, Ints]:
    apart = dict.fromkeys(_segments_apart(evidence, precedent))
    names = evidence.catalogue.segments
    is_apart = np.array([name in apart for name in names])
    codes = np.where(is_apart[evidence.segment], evidence.segment, NO_SEGMENT)
    found = {names[codes[at[0]]]: at for at in positions_by(codes)}
    return {name: found.get(name, np.empty(0, np.int64)) for name in (None, *apart)}


def _segments_apart(evidence: Evidence, precedent: Precedent) -> list[str]:
    """One that had thresholds of its own keeps them on however few labels, and never falls back on the others'."""
    names = evidence.catalogue.segments
    if len(names) == 1 and not precedent.segments:
        return []
    segment = evidence.segment
    once = first_of_each(dense(evidence.item) * len(names) + segment)
    items = np.bincount(segment[once], minlength=len(names))
    largest_first = np.argsort(-items, kind="stable")[: MOST_SEGMENTS + 1].tolist()
    earning = [name for code in largest_first if items[code] >= ITEMS_FOR_SEGMENT and (name := names[code])]
    return sorted(list(dict.fromkeys([*sorted(precedent.segments), *earning]))[:MOST_SEGMENTS])


def _can_stand_alone(evidence: Evidence, at: Ints) -> bool:
    """Few labels earn few levels. Among another segment's they would count for nothing, however bad they were."""
    return len(np.unique(evidence.item[at])) >= ITEMS_FOR_FIT
