"""A few hashes by which a fit can tell its own answers again, so that nobody measures it on them unawares."""

from collections.abc import Collection

import numpy as np

from calibrant.evidence.columns import Evidence
from calibrant.stats.arrays import Ints

# They are the lowest hashes, so any set of answers has its own among the same range.
_KEPT = 32
_FEWEST_TO_TELL = 3
# Odd, so that each step scatters what came before.
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_PROBABILITY_STEPS = 1e6


def keepsakes_of(evidence: Evidence) -> list[int]:
    kept: list[int] = np.unique(_hashes(evidence))[:_KEPT].tolist()
    return kept


def are_mostly_among(evidence: Evidence, keepsakes: Collection[int]) -> bool:
    """Whether most of these answers are of the fit that left the keepsakes."""
    hashes = np.unique(_hashes(evidence))
    in_range = hashes[hashes <= max(keepsakes, default=-1)]
    known = int(np.isin(in_range, list(keepsakes)).sum())
    return known >= _FEWEST_TO_TELL and 2 * known > len(in_range)


def _hashes(evidence: Evidence) -> Ints:
    """Of 32 bits. Rows with no id share their items with those of any other file, so more goes into them."""
    confidence = (evidence.raw_on(evidence.top).clip(0, 1) * _PROBABILITY_STEPS).round()
    mixed = np.zeros(len(evidence), np.uint64)
    for column in (evidence.item, evidence.gold, evidence.top, confidence):
        mixed = (mixed ^ column.astype(np.int64).view(np.uint64)) * _MIXER
    return (mixed >> np.uint64(32)).astype(np.int64)
