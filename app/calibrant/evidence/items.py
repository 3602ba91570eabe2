"""Which answers are one piece of evidence."""

import numpy as np

from calibrant.evidence.columns import Evidence
from calibrant.stats.arrays import Ints, dense, positions_by

NO_COPY = 0
# An item is huge when it has more answers to a question than this, and this many times those of a large ordinary one:
# the one that 19 items in 20 do not pass. Choices, set above any conversation and any set of translations.
_MOST_ANSWERS = 20
_TIMES_ORDINARY = 4
_LARGE_ORDINARY = 0.95


def with_copies_joined(items: Ints, copies: Ints) -> Ints:
    """Items (n,) that share a copy become one, under the lowest of their codes, whatever the order of the answers."""
    has_copy = np.flatnonzero(copies != NO_COPY)
    copy_codes = dense(copies[has_copy])
    if not len(has_copy) or copy_codes.max() + 1 == len(has_copy):
        return items
    names, codes = np.unique(items, return_inverse=True)
    joined_to = np.arange(len(names))
    linked = codes[has_copy]
    while True:
        lowest = np.full(copy_codes.max() + 1, len(names))
        np.minimum.at(lowest, copy_codes, joined_to[linked])
        if np.array_equal(lowest[copy_codes], joined_to[linked]):
            return names.take(joined_to[codes])
        np.minimum.at(joined_to, joined_to[linked], lowest[copy_codes])
        while not np.array_equal(joined_to, further := joined_to[joined_to]):
            joined_to = further


def without_huge_items(evidence: Evidence) -> Evidence:
    """Cut each down to the size of a large ordinary item, by keeping answers at even steps through it.

    A health check, or a reference that many tickets share by mistake, would otherwise outweigh all other evidence.
    """
    if not len(evidence) or np.unique(evidence.item, return_counts=True)[1].max() <= _MOST_ANSWERS:
        return evidence
    keep = np.ones(len(evidence), np.bool_)
    for of_question in positions_by(evidence.question):
        codes = dense(evidence.item[of_question])
        sizes = np.bincount(codes)
        ordinary = int(np.quantile(sizes, _LARGE_ORDINARY, method="lower"))
        for code in np.flatnonzero(sizes > max(_MOST_ANSWERS, _TIMES_ORDINARY * ordinary)):
            at = of_question[codes == code]
            middles = (np.arange(ordinary) + 0.5) * len(at) / ordinary
            keep[at] = False
            keep[at[middles.astype(np.int64)]] = True
    return evidence.only(keep)
