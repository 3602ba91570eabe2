"""The promise that an option is not missed."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from calibrant.promises.arrays import Calibrated, Fate, Ranked, Ruling, Tally
from calibrant.promises.promise import Offer, Promise, Threshold, Withheld, Words
from calibrant.promises.sets import option_thresholds, write_set
from calibrant.stats import conformal
from calibrant.stats.arrays import Bools, Floats, Ints
from calibrant.wire.jsontext import Json
from calibrant.wire.labelled import OUTSIDE
from calibrant.wire.served import Grant, Served

# Fewer than coverage has, since a file holds them for every option.
_FITTED_LEVELS = (0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 0.97, 0.98, 0.99, 0.995, 0.999)
_EFFECTIVE_DECIMALS = 2


class Support(NamedTuple):
    """How many `labels` name an option, and how many independent, equal ones they are as good as."""

    labels: int = 0
    effective: float = 0.0


class Recall(Promise):
    """Of the answers whose truth is one option, at least the share `level` has it in the set, and is not automated as
    another. A threshold is the least belief in that option which does both (Vovk, 2012: label-conditional sets).
    """

    name = "recall"
    words = Words(
        title="Recall",
        benefit="recall",
        signal="recall",
        gauge_help="The share of an option's answers that were not missed, from recent labels that count",
        ask_help="By question and option: where that is the truth, this often in `set` and not automated as another",
        example=0.9,
        answer_fields={"recall": (dict[str, float | None], "By option, the level used; or null, with it in every set")},
    )
    holds_when_pooled = False
    automates = False
    is_about_option = True
    closed = 0.0
    printed_levels = (0.9, 0.95)
    reported_levels = (0.9, 0.95)

    def __init__(
        self,
        by_level: Mapping[float, float] | None = None,
        option: int | None = None,
        support: Support | None = None,
        withheld: Mapping[float, Withheld] | None = None,
    ) -> None:
        """With no `support`, recall was never fitted, and labels of the option alone would not earn it."""
        super().__init__(by_level, option)
        self.support = support
        self.withheld = dict(withheld or {})

    def offer(self, asked: float, beside: Sequence[Offer] = ()) -> Offer:
        if threshold := self.threshold_for(asked):
            return Offer(Grant(threshold.level, made=True), threshold.value, self.withheld.get(threshold.level))
        return Offer(Grant(asked, made=False, labels_needed=self.labels_needed(asked)), self.closed)

    @classmethod
    def without_labels(cls, option: int | None) -> Self:
        return cls(option=option, support=Support())

    def rests_on(self, items: int) -> float:
        return self.support.effective if self.support else 0

    def labels_needed(self, asked: float) -> int | None:
        """How many labels of the option, in all, would earn this level if they weighed as those so far. At least."""
        level = next((level for level in _FITTED_LEVELS if level >= asked), None)
        if level is None or self.support is None:
            return None
        labels, effective = self.support
        labels_for_each = labels / effective if effective else 1
        return max(math.ceil(conformal.items_needed(level) * labels_for_each), labels + 1)

    @staticmethod
    def failure_rate(level: float) -> float:
        return 1 - level

    @staticmethod
    def statistic(answers: Calibrated, gold: Ints) -> Floats:
        conformity = conformal.conformity(answers.belief, 0, answers.top, np.maximum(gold, 0))
        return np.where(gold == OUTSIDE, conformal.NEVER_COVERED, conformity)

    @classmethod
    def fit(cls, held_out: Ranked, final: Ranked, risk: float, options: int = 0, option: int | None = None) -> Self:
        assert option is not None
        is_own = held_out.gold == option
        if not is_own.any():
            return cls.without_labels(option)
        heavy = conformal.heavy_weight(held_out.weight)
        effective = conformal.effective_items(held_out.item[is_own], held_out.weight[is_own], heavy)
        support = Support(int((is_own & ~held_out.unheard).sum()), round(effective, _EFFECTIVE_DECIMALS))
        missed_unheard = np.where(_is_unknown(held_out), _share_of_errors(held_out, option, heavy), 0.0)
        return cls(option_thresholds(held_out, final, risk, _FITTED_LEVELS, option, missed_unheard), option, support)

    @staticmethod
    def rule(answers: Calibrated, threshold: float | Floats, option: int | None) -> Ruling:
        assert option is not None
        top = answers.top
        is_plausible = (answers.belief >= threshold)[:, option]
        sets = np.zeros(answers.belief.shape, np.bool_)
        sets[:, option] = is_plausible
        if option < answers.ordered:
            # A score's set is a run of steps.
            steps = np.arange(answers.ordered)
            is_between = (steps - option) * (steps - top[:, None]) <= 0
            sets[:, : answers.ordered] |= is_between & (is_plausible & (top < answers.ordered))[:, None]
        sets[np.arange(len(top)), top] = True
        return Ruling(sets=sets, withhold=is_plausible & (top != option))

    @staticmethod
    def judge(fate: Fate, option: int | None) -> Tally:
        about = fate.gold == option
        return Tally(about=about, failed=about & (~fate.in_set | (fate.automated & (fate.top != fate.gold))))

    @staticmethod
    def write(body: Json, served: Served, grant: Grant, option: int | None) -> None:
        assert served.answer and option is not None
        write_set(body, served)
        others = body.get("recall")
        own = {served.answer.question.options[option]: grant.promised}
        body["recall"] = others | own if isinstance(others, dict) else own

    def outlook(self, threshold: Threshold, held_out: Ranked, set_size: float | None) -> str:
        return f"sets of {set_size:.2f}"

    def shortfall(self, level: float, held_out: Ranked) -> str:
        needed = self.labels_needed(level)
        if needed and self.support and needed == self.support.labels + 1 and _is_unknown(held_out).any():
            return "too many labels are missing"
        return f"needs {needed:,} labels of it or more" if needed else "needs labels"


def _is_unknown(answers: Ranked) -> Bools:
    """Which stand for missing labels that no wrong answer accounts for."""
    unknown: Bools = answers.unheard & (answers.gold == OUTSIDE)
    return unknown


def _share_of_errors(answers: Ranked, option: int, heavy: float) -> float:
    """The share of wrong answers that missed this option, with one more imagined, which weighs `heavy`.

    Late labels are mostly of wrong answers. So a few of them can be most of a rare option, and before any error has
    been heard of, all of them may be.
    """
    is_wrong = ~answers.unheard & (answers.top != answers.gold)
    missed = answers.weight[is_wrong & (answers.gold == option)].sum()
    return float((missed + heavy) / (answers.weight[is_wrong].sum() + heavy))
