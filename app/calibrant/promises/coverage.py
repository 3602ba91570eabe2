"""The promise that a set holds the truth."""

import math
from typing import Self

import numpy as np

from calibrant.promises.arrays import Calibrated, Fate, Ranked, Ruling, Tally
from calibrant.promises.promise import Promise, Threshold, Words
from calibrant.stats import beta, conformal
from calibrant.stats.arrays import Floats, Ints, dense
from calibrant.stats.risk import RISK
from calibrant.wire.jsontext import Json
from calibrant.wire.labelled import OUTSIDE
from calibrant.wire.served import Grant, Served

_FITTED_LEVELS = (*(percent / 100 for percent in range(50, 100)), 0.995, 0.999)
# Thresholds give way by a hair, so that rounding cannot drop a tie.
_HAIR = 1 - 1e-9
# A job keeps the best of many fits, and those are the ones whose labels had few errors by luck. So it aims this many
# standard errors above each level. A choice, which simulated histories check.
_SELECTION_MARGIN = 0.7
# `fit` prints the range in which 9 samples out of 10 leave the real coverage.
_RANGE = (0.05, 0.95)
# The latest labels are this share of the evidence, if they are this many. Choices.
_LATEST_SHARE = 0.2
_FEWEST_LATEST = 300
# Of two options, each is covered by itself once it has been the truth for this many items. It is as many as a question
# needs for thresholds of its own.
_ITEMS_FOR_OPTION = 50


class Coverage(Promise):
    """Of a group's sets, at least the share `level` holds the truth. A threshold is the least plausibility in a set."""

    name = "coverage"
    words = Words(
        title="Coverage",
        benefit="sets",
        signal="coverage",
        gauge_help="The share of sets that held the truth, from recent labels that count",
        ask_help="Add a `set` that holds the truth this often",
        answer_fields={
            "set": (list[str], "Most probable first; never empty; holds `choice`"),
            "coverage": (float, "The level used, or null with a set of every option"),
        },
    )
    holds_when_pooled = True
    automates = False
    printed_levels = (0.9, 0.95)
    reported_levels = (0.8, 0.9, 0.95, 0.99)
    usual_level = 0.9

    @staticmethod
    def failure_rate(level: float) -> float:
        return 1 - level

    @staticmethod
    def statistic(answers: Calibrated, gold: Ints) -> Floats:
        conformity = conformal.conformity(answers.belief, answers.ordered, answers.top, np.maximum(gold, 0))
        return np.where(gold == OUTSIDE, conformal.NEVER_COVERED, conformity)

    @classmethod
    def fit(cls, held_out: Ranked, final: Ranked, risk: float, options: int = 0) -> Self:
        on_average = _thresholds(held_out, final, risk)
        if options != 2 or any(_items_of(held_out, option) < _ITEMS_FOR_OPTION for option in range(options)):
            return cls(on_average)
        own = [_thresholds(_of_option(held_out, at), _of_option(final, at), risk) for at in range(options)]
        by_option = {}
        highest = np.ones(options)
        for level, shared in on_average.items():
            is_supported = all(level in thresholds for thresholds in own)
            # A higher level never gives a smaller set.
            highest = np.minimum(highest, [thresholds[level] for thresholds in own] if is_supported else shared)
            by_option[level] = highest.tolist()
        return cls({level: min(values) for level, values in by_option.items()}, by_option)

    @classmethod
    def while_suspended(cls, since_failure: Ranked) -> Self:
        """Sets as wide as those labels ask for."""
        return cls.fit(since_failure, since_failure, RISK)

    @staticmethod
    def rule(answers: Calibrated, grant: Grant, threshold: float | Floats | None) -> Ruling:
        least_plausible = 0.0 if threshold is None else threshold
        return Ruling(grant, sets=conformal.sets(answers.belief, answers.ordered, answers.top, least_plausible))

    @staticmethod
    def judge(fate: Fate) -> Tally:
        return Tally(about=np.ones_like(fate.in_set), failed=~fate.in_set)

    @staticmethod
    def write(body: Json, served: Served, grant: Grant) -> None:
        if served.answer and served.members:
            options = served.answer.question.options
            body["set"] = [options[at] for at in served.members]
            body["coverage"] = grant.promised

    def outlook(self, threshold: Threshold, held_out: Ranked, set_size: float | None) -> str:
        items = len(np.unique(held_out.item))
        # Ties, and a top option that is often right, can cover more than the level asks.
        own_threshold = np.take(self.value_of(threshold), held_out.gold, mode="clip")
        covered = np.average(held_out.statistic >= own_threshold, weights=held_out.weight)
        rank = max(conformal.rank(threshold.level, items), int(covered * items))
        rank = min(rank, items)
        low, high = (beta.quantile(rank, items + 1 - rank, share) for share in _RANGE)
        return f"sets of {set_size:.2f} ({low:.0%}–{high:.0%})"

    @staticmethod
    def shortfall(level: float, held_out: Ranked) -> str:
        never_covered = np.average(held_out.statistic == conformal.NEVER_COVERED, weights=held_out.weight)
        if never_covered >= 1 - level:
            return "too many errors"
        labels = len(held_out.item)
        labels_an_item = labels / len(np.unique(held_out.item))
        return f"needs {max(math.ceil(conformal.items_needed(level) * labels_an_item), labels + 1):,} labels or more"


def _thresholds(held_out: Ranked, final: Ranked, risk: float) -> dict[float, float]:
    """By rising level."""
    aimed = dict(zip(_FITTED_LEVELS, (_FITTED_LEVELS + _margins(held_out, risk)).tolist(), strict=True))
    levels = list({*aimed, *aimed.values()})
    on_held_out = conformal.thresholds(held_out.statistic, held_out.item, held_out.weight, levels)
    on_final = conformal.thresholds(final.statistic, final.item, final.weight, levels)
    found = {level: min(on_held_out[level], on_final[level]) * _HAIR for level in on_held_out.keys() & on_final}
    # Where the labels are too few for its margin, a level is as cautious as they allow.
    widest = min(found.values(), default=0.0)
    with_margin = {level: found.get(higher, widest) for level, higher in aimed.items() if level in found}
    return _no_bolder_than_lately(with_margin, held_out)


def _no_bolder_than_lately(thresholds: dict[float, float], answers: Ranked) -> dict[float, float]:
    """Traffic can grow harder by too little for any test to show, and sets should follow it all the same.

    Rows have no times.
    """
    if not answers.decided_at.any():
        return thresholds
    since = np.quantile(answers.decided_at, 1 - _LATEST_SHARE, weights=answers.weight, method="inverted_cdf")
    latest = answers.only(answers.decided_at > since)
    if len(latest.item) < _FEWEST_LATEST:
        return thresholds
    lately = conformal.thresholds(latest.statistic, latest.item, latest.weight, _FITTED_LEVELS)
    bounds = np.minimum.accumulate([lately.get(level, 1.0) * _HAIR for level in thresholds])
    return {level: min(value, bound) for (level, value), bound in zip(thresholds.items(), bounds.tolist(), strict=True)}


def _items_of(answers: Ranked, option: int) -> int:
    return len(np.unique(answers.item[answers.gold == option]))


def _of_option(answers: Ranked, option: int) -> Ranked:
    """Its own answers, and its share of those that no set can cover, so that the options together keep the level."""
    is_own = answers.gold == option
    is_outside = answers.gold == OUTSIDE
    share = answers.weight[is_own].sum() / answers.weight[~is_outside].sum()
    shared_out = answers._replace(weight=np.where(is_outside, share, 1) * answers.weight)
    return shared_out.only(is_own | is_outside)


def _margins(answers: Ranked, risk: float) -> Floats:
    """For each level. None for a fit that has all of the risk to itself, and so is not one of many."""
    levels = np.array(_FITTED_LEVELS)
    if risk >= RISK:
        return np.zeros_like(levels)
    item_weights = np.bincount(dense(answers.item), answers.weight)
    effective_items = item_weights.sum() ** 2 / (item_weights @ item_weights)
    margins: Floats = _SELECTION_MARGIN * np.sqrt(levels * (1 - levels) / effective_items)
    return margins
