"""Whether a group's states can be read, and what their near copies mean for its evidence."""

from dataclasses import replace

import numpy as np

from calibrant.evidence.columns import NO_STATE, Evidence
from calibrant.stats.arrays import Bools, Ints, dense

# With fewer items, text could hardly show a gain.
_FEWEST_ITEMS = 100
# An answer with no words gets no promise from a group that reads them. So they must be in nearly all states that are
# known; and those must be at least half, or too many labels would be given up. Choices.
_NEARLY_ALL = 0.9
_LEAST_KNOWN = 0.5
# Near copies are one item if they go wrong together by this many standard errors, and add this share to the variance
# of an error rate. Choices, set low since a miss could break a promise; any natural text has a few, which add less.
_STANDARD_ERRORS = 2
_ADDED_VARIANCE = 0.2


def readable(evidence: Evidence) -> Bools | None:
    """The answers that have words, if text is worth trying on them."""
    has_words = evidence.has_words
    if not has_words.any() or len(np.unique(evidence.item[has_words])) < _FEWEST_ITEMS:
        return None
    is_known = evidence.words != NO_STATE
    are_known = is_known.mean() >= _LEAST_KNOWN
    return has_words if are_known and evidence.say @ has_words >= _NEARLY_ALL * (evidence.say @ is_known) else None


def with_near_copies_joined(evidence: Evidence, at: Ints, units: Ints) -> Evidence:
    """The answers `at` these places become one item for each of their `units`, if near copies go wrong together.

    If they do not, they are separate tickets that happen to read alike, and each is evidence of its own.
    """
    wrong = (evidence.top != evidence.gold)[at]
    items = dense(evidence.item[at])
    surprise = np.bincount(items, wrong - wrong.mean())
    unit_of_item = np.empty(len(surprise), np.int64)
    unit_of_item[items] = dense(units)
    # For each unit, sums over its pairs of different items: of the product of their surprises, and of its square.
    squares = np.bincount(unit_of_item, surprise**2)
    products = (np.bincount(unit_of_item, surprise) ** 2 - squares) / 2
    variances = (squares**2 - np.bincount(unit_of_item, surprise**4)) / 2
    is_sure = products.sum() > _STANDARD_ERRORS * np.sqrt(max(variances.sum(), 0))
    matters = 2 * products.sum() > _ADDED_VARIANCE * squares.sum()
    if not (is_sure and matters):
        return evidence
    joined = evidence.item.copy()
    joined[at] = units
    return replace(evidence, item=joined)
