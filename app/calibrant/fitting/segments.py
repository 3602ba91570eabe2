"""Decide which segments of a question get thresholds of their own."""

from typing import NamedTuple

import numpy as np

from calibrant.evidence.columns import NO_SEGMENT, Evidence
from calibrant.fitting.grouping import ITEMS_FOR_LANGUAGE, ITEMS_FOR_QUESTION
from calibrant.stats.arrays import Floats, Ints, dense, first_of_each, positions_by

ITEMS_FOR_SEGMENT = ITEMS_FOR_LANGUAGE
# In one group. A choice, which bounds the file, the metrics and the monitor's work.
MOST_SEGMENTS = 256


class Precedent(NamedTuple):
    """What earlier fits have shown: `segments` that had their own thresholds, and whether the rest's have failed."""

    segments: frozenset[str] = frozenset()
    rest_has_changed: bool = False


NO_PRECEDENT = Precedent()


def segments_apart(evidence: Evidence, precedent: Precedent) -> list[str]:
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


def divide(evidence: Evidence, losses: Floats, precedent: Precedent) -> dict[str | None, Ints]:
    """By segment, and under None for the rest, the answers that its thresholds are to rest on.

    A rest that is too small borrows the answers of the segment with the highest held-out `losses` (n,).
    """
    apart = segments_apart(evidence, precedent)
    names = evidence.catalogue.segments
    wanted = set(apart)
    is_apart = np.array([name in wanted for name in names])
    codes = np.where(is_apart[evidence.segment], evidence.segment, NO_SEGMENT)
    found = {names[codes[at[0]]]: at for at in positions_by(codes)}
    cohorts = {name: found.get(name, np.empty(0, np.int64)) for name in (None, *apart)}
    lenders = [at for name, at in found.items() if name is not None]
    rest_is_small = len(np.unique(evidence.item[cohorts[None]])) < ITEMS_FOR_QUESTION
    if lenders and rest_is_small and not precedent.rest_has_changed:
        say = evidence.say
        hardest = max(lenders, key=lambda at: np.average(losses[at], weights=say[at]))
        cohorts[None] = np.union1d(cohorts[None], hardest)
    return cohorts
