"""The promise that a set holds the truth."""

import math
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from calibrant.promises.arrays import Calibrated, Fate, Ranked, Ruling, Tally
from calibrant.promises.promise import Offer, Promise, Threshold, Words
from calibrant.promises.sets import option_thresholds, thresholds, write_set
from calibrant.stats import beta, conformal
from calibrant.stats.arrays import Floats, Ints
from calibrant.stats.risk import RISK
from calibrant.wire.jsontext import Json
from calibrant.wire.labelled import OUTSIDE
from calibrant.wire.served import Grant, Served

_FITTED_LEVELS = (*(percent / 100 for percent in range(50, 100)), 0.995, 0.999)
# `fit` prints the range in which 9 samples out of 10 leave the real coverage.
_RANGE = (0.05, 0.95)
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
        ask_help="Add a `set` that holds the truth this often: a level, or one by question name",
        example=0.9,
        answer_fields={
            "set": (list[str], "Most probable first; never empty; holds `choice`"),
            "coverage": (float, "The level used, or null with a set of every option"),
        },
    )
    holds_when_pooled = True
    automates = False
    closed = 0.0
    printed_levels = (0.9, 0.95)
    reported_levels = (0.8, 0.9, 0.95, 0.99)
    usual_level = 0.9

    def __init__(
        self,
        by_level: Mapping[float, float] | None = None,
        option: int | None = None,
        by_option: Mapping[float, Sequence[float]] | None = None,
    ) -> None:
        """At the levels in `by_option` each option has its own threshold, and `by_level` has the most cautious."""
        super().__init__(by_level, option)
        self.by_option = {level: np.array(values) for level, values in (by_option or {}).items()}

    def offer(self, asked: float, beside: Sequence[Offer] = ()) -> Offer:
        if threshold := self.threshold_for(asked):
            return Offer(Grant(threshold.level, made=True), self._value_of(threshold))
        return Offer(Grant(asked, made=False), self.closed)

    @staticmethod
    def failure_rate(level: float) -> float:
        return 1 - level

    @staticmethod
    def statistic(answers: Calibrated, gold: Ints) -> Floats:
        conformity = conformal.conformity(answers.belief, answers.ordered, answers.top, np.maximum(gold, 0))
        return np.where(gold == OUTSIDE, conformal.NEVER_COVERED, conformity)

    @classmethod
    def fit(cls, held_out: Ranked, final: Ranked, risk: float, options: int = 0, option: int | None = None) -> Self:
        on_average = thresholds(held_out, final, risk, _FITTED_LEVELS)
        if options != 2 or any(_items_of(held_out, at) < _ITEMS_FOR_OPTION for at in range(options)):
            return cls(on_average)
        # Each option takes its share of those, so that together they keep the level.
        is_outside = held_out.gold == OUTSIDE
        shares = np.bincount(held_out.gold[~is_outside], held_out.weight[~is_outside])
        own = [
            option_thresholds(held_out, final, risk, _FITTED_LEVELS, at, is_outside * share)
            for at, share in enumerate(shares / shares.sum())
        ]
        by_option = {}
        highest = np.ones(options)
        for level, shared in on_average.items():
            is_supported = all(level in by_level for by_level in own)
            # A higher level never gives a smaller set.
            highest = np.minimum(highest, [by_level[level] for by_level in own] if is_supported else shared)
            by_option[level] = highest.tolist()
        return cls({level: min(values) for level, values in by_option.items()}, by_option=by_option)

    @classmethod
    def while_suspended(cls, since_failure: Ranked) -> dict[float, float]:
        """Sets as wide as those labels ask for."""
        return thresholds(since_failure, since_failure, RISK, _FITTED_LEVELS)

    @staticmethod
    def rule(answers: Calibrated, threshold: float | Floats, option: int | None) -> Ruling:
        return Ruling(sets=conformal.sets(answers.belief, answers.ordered, answers.top, threshold))

    @staticmethod
    def judge(fate: Fate, option: int | None) -> Tally:
        return Tally(about=np.ones_like(fate.in_set), failed=~fate.in_set)

    @staticmethod
    def write(body: Json, served: Served, grant: Grant, option: int | None) -> None:
        if served.members:
            write_set(body, served)
            body["coverage"] = grant.promised

    def outlook(self, threshold: Threshold, held_out: Ranked, set_size: float | None) -> str:
        items = len(np.unique(held_out.item))
        # Ties, and a top option that is often right, can cover more than the level asks.
        own_threshold = np.take(self._value_of(threshold), held_out.gold, mode="clip")
        covered = np.average(held_out.statistic >= own_threshold, weights=held_out.weight)
        rank = max(conformal.rank(threshold.level, items), int(covered * items))
        rank = min(rank, items)
        low, high = beta.quantiles(rank, items + 1 - rank, np.array(_RANGE))
        return f"sets of {set_size:.2f} ({low:.0%}–{high:.0%})"

    def shortfall(self, level: float, held_out: Ranked) -> str:
        never_covered = np.average(held_out.statistic == conformal.NEVER_COVERED, weights=held_out.weight)
        if never_covered >= 1 - level:
            return "too many errors"
        labels = len(held_out.item)
        labels_an_item = labels / len(np.unique(held_out.item))
        return f"needs {max(math.ceil(conformal.items_needed(level) * labels_an_item), labels + 1):,} labels or more"

    def _value_of(self, threshold: Threshold) -> float | Floats:
        return self.by_option.get(threshold.level, threshold.value)


def _items_of(answers: Ranked, option: int) -> int:
    return len(np.unique(answers.item[answers.gold == option]))
