"""Bound the error among automated answers: Learn-then-Test (Angelopoulos et al., 2021) with exact binomial tests."""

import math

import numpy as np

from calibrant.stats import beta
from calibrant.stats.arrays import Bools, Floats, Ints

# The chance that a bound is false: one minus the 95% confidence that is promised.
RISK = 0.05
# One early error would end a single fixed sequence, so the risk is shared among several starts. A start that passes
# hands its share on (Wiens, 2003). Each is a multiple of the fewest answers that could pass.
_STARTS = (1, 3, 9)
# Each cut automates this many times the answers of the one before. A choice: finer steps gain little and test more.
_STEP = 1.02
# Where one sequence has most of the risk, it may as well go as far as it can.
_FINE_STEP = 1.008
# Half of the risk goes to this many attempts. A choice: a first month makes about as many.
_ATTEMPTS_FOR_HALF = 5
# With a small risk, this share starts where the probabilities foresee the strongest test, and the rest at the top.
_AIMED_SHARE = 0.85
# What is added to each answer's chance of error in reckoning a variance, in case confident ones err more than they say.
_UNFORESEEN_ERRORS = 0.02
# The last cut lies midway between the least confident answer and this share of it. A choice: any share under 1 is safe.
_BELOW_LAST = 0.8
# Confidences this near, relative to their size, are one tie that rounding has scattered.
_TIE = 1e-9
# Stands in for zero in a logarithm and in a beta distribution.
_NEARLY_ZERO = 1e-9

# Choices for the advice on how many labels are needed; no bound depends on them. It aims to automate at least the top
# tenth, gives up on error rates within a fifth of the level, and never asks for less than half as many again.
_SMALLEST_PART = 10
_HOPEFUL_SHARE_OF_LEVEL = 0.8
_LEAST_GROWTH = 1.5


class Ranking:
    """Answers from most to least confident, with running totals that start before the first. Arguments are (n,)."""

    def __init__(self, confidence: Floats, wrong: Bools, items: Ints, weights: Floats) -> None:
        order = np.argsort(-confidence, kind="stable")
        weights = weights[order]
        self.confidence = confidence[order]
        self._totals = np.concatenate([[0], np.cumsum(weights)])
        self._errors = np.concatenate([[0], np.cumsum(weights * wrong[order])])
        # The sum over items of their squared weight: (earlier + w)² grows by (2 earlier + w) w.
        earlier = _weight_before_in_item(items[order], weights)
        growth = (2 * earlier + weights) * weights
        self._squares = np.concatenate([[1], np.cumsum(growth)])
        self._expected_errors = np.cumsum(weights * (1 - self.confidence))
        if weights.min() != weights.max():
            # A rate's variance comes from its errors, so an answer's weight matters as far as it is likely to be one.
            doubt = 1 - self.confidence + _UNFORESEEN_ERRORS
            self._squares[1:] = self._totals[1:] * np.cumsum(growth * doubt) / np.cumsum(weights * doubt)

    def p_values(self, cuts: Floats, level: float) -> Floats:
        """For each cut, the chance of so few errors above it if their true rate were `level`.

        Answers of one item count as copies: counts shrink to Kish's effective sample size.
        """
        taken = self._taken(cuts)
        shrink = self._totals[taken] / self._squares[taken]
        errors = self._errors[taken] * shrink
        right = (self._totals[taken] - self._errors[taken]) * shrink
        chances = beta.share_below(np.maximum(right, _NEARLY_ZERO), errors + 1, 1 - level)
        return np.where(right > 0, chances, 1.0)

    def labels_needed(self, level: float) -> int | None:
        """Roughly how many labels would show the level, at the same error rate. None if that is too high."""
        count = len(self.confidence)
        taken = self._taken(self.confidence[count // _SMALLEST_PART :])
        rate = np.maximum(self._errors[taken] / self._totals[taken], _NEARLY_ZERO)
        hopeful = rate < _HOPEFUL_SHARE_OF_LEVEL * level
        if not hopeful.any():
            return None
        taken = taken[hopeful]
        rate = rate[hopeful]
        # By Chernoff's bound, the log p-value falls by this much with each independent answer.
        divergence = rate * np.log(rate / level) + (1 - rate) * np.log((1 - rate) / (1 - level))
        labels_an_answer = count * self._squares[taken] / self._totals[taken] ** 2
        needed = (-math.log(RISK) / divergence * labels_an_answer).min()
        return math.ceil(needed if needed > count else _LEAST_GROWTH * count)

    def effective_sizes(self) -> Floats:
        """The effective size (n,) of each run of most confident answers, made non-decreasing."""
        sizes: Floats = np.maximum.accumulate(self._totals[1:] ** 2 / self._squares[1:])
        return sizes

    def strongest(self, level: float) -> int:
        """The last answer of the run that would best show the level, if its confidences were true."""
        expected_rate = self._expected_errors / self._totals[1:]
        return int(np.argmax((level - expected_rate) * np.sqrt(self.effective_sizes())))

    def _taken(self, cuts: Floats) -> Ints:
        """How many answers reach each cut."""
        return np.searchsorted(-self.confidence, -cuts, side="right")


def risk_of_attempt(number: int) -> float:
    """The share of RISK for the attempt with this number, from 1. The shares of all attempts, ever, sum to RISK."""
    return RISK * _ATTEMPTS_FOR_HALF / ((number + _ATTEMPTS_FOR_HALF - 1) * (number + _ATTEMPTS_FOR_HALF))


def safe_cut(rankings: list[Ranking], level: float, risk: float = RISK) -> float | None:
    """The lowest confidence above which every ranking shows an error rate under `level`, if there is one.

    The first ranking places the cuts, without a look at its errors.
    """
    cuts, shares = _cuts_to_test(rankings[0], level, risk)
    p_values = np.max([ranking.p_values(cuts, level) for ranking in rankings], axis=0)
    found = None
    budget = 0.0
    for cut, share, p_value in zip(cuts.tolist(), shares.tolist(), p_values.tolist(), strict=True):
        budget += share
        if budget and p_value <= budget:
            found = cut
        else:
            budget = 0.0
    return found


def _cuts_to_test(ranking: Ranking, level: float, risk: float) -> tuple[Floats, Floats]:
    """Cuts from the highest down, and the share of the risk that starts at each."""
    confidence = ranking.confidence
    count = len(confidence)
    starts, shares = _starts(ranking, level, risk)
    first_size = starts.min() + 1
    step_count = 2 + int(math.log(count / first_size, _STEP if risk >= RISK else _FINE_STEP))
    steps = np.geomspace(first_size, count, step_count).round().astype(np.int64) - 1
    lowest_taken = confidence[np.concatenate([starts, steps])]

    # Midway to the next lower confidence, since answers that tie in one ranking scatter a little in another.
    after_tie = np.searchsorted(-confidence, -lowest_taken * (1 - _TIE))
    next_lower = np.append(confidence, _BELOW_LAST * confidence[-1])[after_tie]
    placed = (lowest_taken + next_lower) / 2
    cuts = np.unique(placed)[::-1]
    return cuts, np.equal.outer(cuts, placed[: len(starts)]) @ shares


def _starts(ranking: Ranking, level: float, risk: float) -> tuple[Ints, Floats]:
    """Where sequences of tests start, and the risk of each. A share of RISK is too little to divide evenly."""
    last = len(ranking.confidence) - 1
    if risk < RISK:
        shares = risk * np.array([1 - _AIMED_SHARE, _AIMED_SHARE])
        top = int(np.searchsorted(ranking.effective_sizes(), _fewest(level, shares[0])))
        return np.minimum([top, ranking.strongest(level)], last), shares
    sizes = np.array(_STARTS) * _fewest(level, risk / len(_STARTS))
    starts = np.searchsorted(ranking.effective_sizes(), sizes)
    return np.minimum(starts, last), np.full(len(_STARTS), risk / len(_STARTS))


def _fewest(level: float, risk: float) -> int:
    """The fewest automated answers, all right, that show an error rate under `level`."""
    return math.ceil(math.log(risk) / math.log1p(-level))


def _weight_before_in_item(items: Ints, weights: Floats) -> Floats:
    """For each answer (n,), the weight of the answers of its item that stand before it."""
    by_item = np.argsort(items, kind="stable")
    sorted_items = items[by_item]
    before = np.cumsum(weights[by_item]) - weights[by_item]
    item_starts = np.searchsorted(sorted_items, sorted_items)
    earlier = np.empty(len(items))
    earlier[by_item] = before - before[item_starts]
    return earlier
