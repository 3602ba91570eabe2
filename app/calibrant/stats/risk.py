"""Bound the error among automated answers: Learn-then-Test (Angelopoulos et al., 2021) with exact binomial tests."""

import math
from collections.abc import Sequence

import numpy as np

from calibrant.stats import beta
from calibrant.stats.arrays import Bools, Floats, Ints

# The chance that a bound is false: one minus the 95% confidence that is promised.
RISK = 0.05
# Cuts are tested from the highest down until one fails. One early error would end that, so this share of the risk
# starts where the probabilities foresee the strongest test. The rest starts at the top, in case they foresee badly,
# and is handed on if it gets that far (Wiens, 2003).
_AIMED_SHARE = 0.9
# Each cut automates this many times the answers of the one before. A choice: finer steps gain little and test more.
_STEP = 1.008
# Half of the risk goes to this many attempts. A choice: a first month makes about as many.
_ATTEMPTS_FOR_HALF = 5
# What is added to each answer's chance of error in reckoning a variance, in case confident ones err more than they say.
_UNFORESEEN_ERRORS = 0.02
# The last cut lies midway between the least confident answer and this share of it. A choice: any share under 1 is safe.
_BELOW_LAST = 0.8
# Confidences this near, relative to their size, are one tie that rounding has scattered.
_TIE = 1e-9
# Stands in for zero in a logarithm and in a beta distribution.
_NEARLY_ZERO = 1e-9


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

    def p_values(self, cuts: Floats, levels: Floats, least_risk: float) -> Floats:
        """For each level and cut (levels, cuts), the chance of so few errors above the cut if that were their rate.

        Answers of one item count as copies: counts shrink to Kish's effective sample size. A chance that is surely
        under the `least_risk`, or over a half, is only bounded.
        """
        taken = self.taken(cuts)
        size = self._totals[taken] ** 2 / self._squares[taken]
        rate = self._errors[taken] / np.maximum(self._totals[taken], _NEARLY_ZERO)
        rate = rate.clip(_NEARLY_ZERO, 1 - _NEARLY_ZERO)
        level = levels[:, None]
        divergence = rate * np.log(rate / level) + (1 - rate) * np.log((1 - rate) / (1 - level))
        chernoff_bound = np.exp(-size * divergence)
        chances = np.where(rate < level, chernoff_bound, 1.0)
        rows, columns = np.nonzero((rate < level) & (chances > least_risk) & (size > 0))
        errors = (rate * size)[columns]
        chances[rows, columns] = beta.share_below(size[columns] - errors, errors + 1, 1 - levels[rows])
        return chances

    def error_bounds(self, cuts: Floats, risk: float) -> Floats:
        """For each of the cuts, the lowest level at which its test would pass."""
        taken = self.taken(cuts)
        size = np.maximum(self._totals[taken] ** 2 / self._squares[taken], _NEARLY_ZERO)
        errors = size * self._errors[taken] / np.maximum(self._totals[taken], _NEARLY_ZERO)
        return beta.quantiles(errors + 1, np.maximum(size - errors, _NEARLY_ZERO), 1 - risk * _AIMED_SHARE)

    def effective_sizes(self) -> Floats:
        """The effective size (n,) of each run of most confident answers, made non-decreasing."""
        sizes: Floats = np.maximum.accumulate(self._totals[1:] ** 2 / self._squares[1:])
        return sizes

    def foreseen_rates(self) -> Floats:
        """The error rate (n,) of each such run, if its confidences were true."""
        rates: Floats = self._expected_errors / self._totals[1:]
        return rates

    def bands(self, count: int) -> tuple[float, Floats]:
        """The effective size of each of this many bands of equal mass, and its errors (count,) on that scale.

        Those are midway between the errors that were seen and those that were foreseen, which smooths them.
        """
        total = self._totals[-1]
        edges = np.linspace(0, total, count + 1)
        errors = (self._errors + np.append(0, self._expected_errors)) / 2
        size = total**2 / self._squares[-1]
        return size / count, np.maximum(np.diff(np.interp(edges, self._totals, errors)), 0) * size / total

    def taken(self, cuts: Floats) -> Ints:
        """How many answers reach each cut."""
        return np.searchsorted(-self.confidence, -cuts, side="right")


def risk_of_attempt(number: int) -> float:
    """The share of RISK for the attempt with this number, from 1. The shares of all attempts, ever, sum to RISK."""
    return RISK * _ATTEMPTS_FOR_HALF / ((number + _ATTEMPTS_FOR_HALF - 1) * (number + _ATTEMPTS_FOR_HALF))


def safe_cuts(rankings: list[Ranking], levels: Sequence[float], risk: float = RISK) -> list[float | None]:
    """For each level, the lowest confidence above which every ranking shows an error rate under it, if there is one.

    The first ranking places the cuts and the starts, without a look at its errors.
    """
    top_risk = risk * (1 - _AIMED_SHARE)
    aimed_risk = risk * _AIMED_SHARE
    rates = np.array(levels)
    cuts = _cuts_to_test(rankings[0])
    p_values = np.max([ranking.p_values(cuts, rates, top_risk) for ranking in rankings], axis=0)

    last_taken = rankings[0].taken(cuts) - 1
    sizes = rankings[0].effective_sizes()[last_taken]
    strength = (rates[:, None] - rankings[0].foreseen_rates()[last_taken]) * np.sqrt(sizes)
    aimed = np.maximum(strength.argmax(axis=1), np.searchsorted(sizes, _fewest(rates, aimed_risk)))
    top = np.minimum(np.searchsorted(sizes, _fewest(rates, top_risk)), aimed)

    top_end = _first_failure(p_values > top_risk, top)
    is_handed_on = top_end >= aimed
    aimed_end = _first_failure(p_values > np.where(is_handed_on, risk, aimed_risk)[:, None], aimed)
    ends = np.maximum(np.where(top_end > top, top_end, 0), np.where(aimed_end > aimed, aimed_end, 0))
    return [float(cuts[end - 1]) if end else None for end in ends.tolist()]


def _cuts_to_test(ranking: Ranking) -> Floats:
    """From the highest down."""
    confidence = ranking.confidence
    count = len(confidence)
    places = np.geomspace(1, count, 2 + int(math.log(count, _STEP))).round().astype(np.int64) - 1
    lowest_taken = confidence[places]
    # Midway to the next lower confidence, since answers that tie in one ranking scatter a little in another.
    after_tie = np.searchsorted(-confidence, -lowest_taken * (1 - _TIE))
    next_lower = np.append(confidence, _BELOW_LAST * confidence[-1])[after_tie]
    cuts: Floats = np.unique((lowest_taken + next_lower) / 2)[::-1]
    return cuts


def _first_failure(fails: Bools, starts: Ints) -> Ints:
    """In each row (m, cuts), the first place from its start (m,) on that fails, or else the number of cuts."""
    count = fails.shape[1]
    counts = fails & (np.arange(count) >= starts[:, None])
    places: Ints = np.where(counts.any(axis=1), counts.argmax(axis=1), count)
    return places


def _fewest(levels: Floats, risk: float) -> Floats:
    """The fewest automated answers, all right, that show an error rate under each level."""
    return math.log(risk) / np.log1p(-levels)


def _weight_before_in_item(items: Ints, weights: Floats) -> Floats:
    """For each answer (n,), the weight of the answers of its item that stand before it."""
    by_item = np.argsort(items, kind="stable")
    sorted_items = items[by_item]
    before = np.cumsum(weights[by_item]) - weights[by_item]
    item_starts = np.searchsorted(sorted_items, sorted_items)
    earlier = np.empty(len(items))
    earlier[by_item] = before - before[item_starts]
    return earlier
