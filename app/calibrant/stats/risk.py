"""Bound the error among automated answers: Learn-then-Test (Angelopoulos et al., 2021) with exact binomial tests."""

import math

import numpy as np
from scipy.special import betainc

from calibrant.stats.arrays import Bools, Floats, Ints

RISK = 0.05
# One early error would end a single fixed sequence, so the risk is shared among several starts. A start that passes
# hands its share on (Wiens, 2003). Each is a multiple of the fewest answers that could pass.
_STARTS = (1, 3, 9)
_STEP = 1.02


class Ranking:
    """Answers from most to least confident, with the errors so far. All arguments are (n,)."""

    def __init__(self, confidence: Floats, wrong: Bools, items: Ints) -> None:
        order = np.argsort(-confidence, kind="stable")
        self.confidence = confidence[order]
        self._errors = np.concatenate([[0], np.cumsum(wrong[order])])
        by_item = np.argsort(items[order], kind="stable")
        sorted_items = items[order][by_item]
        earlier = np.empty(len(order))
        earlier[by_item] = np.arange(len(order)) - np.searchsorted(sorted_items, sorted_items)
        self._squares = np.concatenate([[1], np.cumsum(2 * earlier + 1)])

    def p_values(self, cuts: Floats, level: float) -> Floats:
        """For each cut, the chance of so few errors above it if their true rate were `level`.

        Answers of one item count as copies: counts shrink to Kish's effective sample size.
        """
        count = np.searchsorted(-self.confidence, -cuts, side="right")
        shrink = count / self._squares[count]
        errors, right = self._errors[count] * shrink, (count - self._errors[count]) * shrink
        return np.where(right > 0, betainc(np.maximum(right, 1e-9), errors + 1, 1 - level), 1.0)

    def labels_needed(self, level: float) -> int | None:
        """Roughly how many labels would show the level, at the same error rate. None if that is too high."""
        count = len(self.confidence)
        taken = np.searchsorted(-self.confidence, -self.confidence[count // 10 :], side="right")
        rate = np.maximum(self._errors[taken] / taken, 1e-9)
        taken, rate = taken[rate < 0.8 * level], rate[rate < 0.8 * level]
        if not len(taken):
            return None
        divergence = rate * np.log(rate / level) + (1 - rate) * np.log((1 - rate) / (1 - level))
        needed = (-math.log(RISK) / divergence * count * self._squares[taken] / taken**2).min()
        return math.ceil(max(needed, 1.5 * count if count >= needed else 0))

    def effective_sizes(self) -> Floats:
        """The effective size (n,) of each run of most confident answers, made non-decreasing."""
        counts = np.arange(1, len(self._squares))
        sizes: Floats = np.maximum.accumulate(counts**2 / self._squares[1:])
        return sizes


def _fewest(level: float, risk: float) -> int:
    """The fewest automated answers, all right, that show an error rate under `level`."""
    return math.ceil(math.log(risk) / math.log1p(-level))


def safe_cut(rankings: list[Ranking], level: float) -> float | None:
    """The lowest confidence above which every ranking shows an error rate under `level`, if there is one.

    The first ranking places the cuts, without a look at its errors.
    """
    confidence = rankings[0].confidence
    last = len(confidence) - 1
    wanted = np.array(_STARTS) * _fewest(level, RISK / len(_STARTS))
    starts = np.minimum(np.searchsorted(rankings[0].effective_sizes(), wanted), last)
    steps = np.geomspace(starts[0] + 1, last + 1, 2 + int(math.log((last + 1) / (starts[0] + 1), _STEP)))
    positions = np.concatenate([starts, steps.round().astype(np.int64) - 1])
    # Midway to the next lower confidence, since answers that tie in one ranking scatter a little in another.
    lower = np.append(confidence, 0.8 * confidence[-1])[
        np.searchsorted(-confidence, -confidence[positions] * (1 - 1e-9))
    ]
    placed = (confidence[positions] + lower) / 2
    cuts = np.unique(placed)[::-1]
    shares = np.equal.outer(cuts, placed[: len(starts)]).sum(axis=1) * RISK / len(_STARTS)
    p_values = np.max([ranking.p_values(cuts, level) for ranking in rankings], axis=0)
    found, budget = None, 0.0
    for cut, share, p_value in zip(cuts.tolist(), shares.tolist(), p_values.tolist(), strict=True):
        budget += share
        if budget and p_value <= budget:
            found = cut
        else:
            budget = 0.0
    return found
