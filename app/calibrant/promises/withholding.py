"""Measure what recall keeps from automation, so that an error bound can be kept on the answers that are left."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from calibrant.promises.arrays import Calibrated
from calibrant.promises.error import SHARE_STEPS, ErrorBound
from calibrant.promises.promise import Withheld
from calibrant.promises.recall import Recall
from calibrant.stats.arrays import Floats, Ints


class Labelled(NamedTuple):
    """Answers as they will be served, with their truths (n,) and weights (n,)."""

    answers: Calibrated
    gold: Ints
    weight: Floats


def with_withheld(recalls: Sequence[Recall], bound: ErrorBound, parts: Iterable[Labelled]) -> list[Recall]:
    """The same promises, each with what its thresholds take from the bound's cuts."""
    cuts = np.array([cut.value for cut in bound.loosest_first])
    if not len(cuts):
        return list(recalls)
    automated = np.zeros(len(cuts))
    # For each promise: the answers and then the errors, by its threshold and by cut.
    taken = [np.zeros((2, len(recall.thresholds), len(cuts))) for recall in recalls]
    for part in parts:
        reaches_cut = bound.statistic(part.answers, part.gold)[:, None] >= cuts
        weight_by_cut = reaches_cut * part.weight[:, None]
        automated += weight_by_cut.sum(axis=0)
        for recall, totals in zip(recalls, taken, strict=True):
            if recall.thresholds:
                totals += _taken(recall, part, weight_by_cut)
    return [_given(recall, totals / automated) for recall, totals in zip(recalls, taken, strict=True)]


def _taken(recall: Recall, part: Labelled, weight_by_cut: Floats) -> Floats:
    option = recall.topic.option
    thresholds = np.array([threshold.value for threshold in recall.thresholds])
    belief = part.answers.belief[:, option]
    at = np.flatnonzero((belief >= thresholds.min()) & (part.answers.top != option))
    is_withheld = belief[at] >= thresholds[:, None]
    taken: Floats = np.stack([is_withheld, is_withheld & (part.gold[at] == option)]) @ weight_by_cut[at]
    return taken


def _given(recall: Recall, shares: Floats) -> Recall:
    """Each share is rounded to its cautious side."""
    answers = np.minimum(np.ceil(shares[0] * SHARE_STEPS) / SHARE_STEPS, 1).tolist()
    errors = (np.floor(shares[1] * SHARE_STEPS) / SHARE_STEPS).tolist()
    withheld = {
        threshold.level: Withheld(_without_last_zeros(own_answers), _without_last_zeros(own_errors))
        for threshold, own_answers, own_errors in zip(recall.thresholds, answers, errors, strict=True)
        if any(own_answers)
    }
    return Recall(dict(recall.thresholds), recall.topic.option, recall.support, withheld)


def _without_last_zeros(shares: list[float]) -> list[float]:
    while shares and not shares[-1]:
        shares = shares[:-1]
    return shares
