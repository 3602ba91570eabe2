"""The promise that few automated answers are wrong."""

import math
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from calibrant.promises.arrays import Calibrated, Fate, Ranked, Ruling, Tally
from calibrant.promises.promise import Offer, Promise, Threshold, Words
from calibrant.stats.arrays import Floats, Ints, pick
from calibrant.stats.pooling import by_band
from calibrant.stats.risk import Ranking, safe_cuts
from calibrant.wire.jsontext import Json
from calibrant.wire.served import Grant, Served

_FITTED_LEVELS = (0.005, *(percent / 100 for percent in range(1, 21)))
# Shares of what is automated are kept in this many steps, so that a file stays small.
SHARE_STEPS = 100_000


class ErrorBound(Promise):
    """Of a group's automated answers, at most the share `level` is wrong.

    A threshold is the least top probability that is automated.
    """

    name = "max_error"
    words = Words(
        title="Automated error",
        benefit="automation",
        signal="automated_error",
        gauge_help="The share of automated answers that were wrong, from recent labels that count",
        ask_help="Add `automate`, with at most this share of errors: a level, or one by question name",
        example=0.05,
        answer_fields={
            "automate": (bool, None),
            "max_error": (float, "The level used, or null with `automate` false"),
        },
    )
    holds_when_pooled = False
    automates = True
    closed = math.inf
    printed_levels = (0.05, 0.1)
    reported_levels = (0.01, 0.02, 0.05, 0.1, 0.2)

    def __init__(
        self,
        by_level: Mapping[float, float] | None = None,
        option: int | None = None,
        shown: Mapping[float, float] | None = None,
    ) -> None:
        """`shown` has, by level, the error rate that its cut was shown to stay under. That may be below the level."""
        super().__init__(by_level, option)
        self.shown = dict(shown or {})

    @property
    def loosest_first(self) -> list[Threshold]:
        return self.strictest_first[::-1]

    def offer(self, asked: float, beside: Sequence[Offer] = ()) -> Offer:
        granted = self.threshold_for(asked)
        cut = self._cut_beside(granted.level, beside) if granted and beside else granted
        if granted and cut:
            return Offer(Grant(granted.level, made=True), cut.value)
        return Offer(Grant(asked, made=False), self.closed)

    def _cut_beside(self, level: float, others: Sequence[Offer]) -> Threshold | None:
        """The loosest cut at which what the others leave to automation still keeps the level.

        They may take away mostly right answers, and then the same errors are a larger share of the rest.
        """
        if not all(other.grant.made for other in others):
            return None
        withheld = [other.withheld for other in others if other.withheld]
        for place, cut in enumerate(self.loosest_first):
            answers_left = 1 - sum(each.answers[place] for each in withheld if place < len(each.answers))
            errors_taken = sum(each.errors[place] for each in withheld if place < len(each.errors))
            if cut.level <= level and self.shown.get(cut.level, cut.level) - errors_taken <= level * answers_left:
                return cut
        return None

    @staticmethod
    def failure_rate(level: float) -> float:
        return level

    @staticmethod
    def statistic(answers: Calibrated, gold: Ints) -> Floats:
        return _confidence(answers)

    @classmethod
    def fit(cls, held_out: Ranked, final: Ranked, risk: float, options: int = 0, option: int | None = None) -> Self:
        rankings = [ranking_of(final), ranking_of(held_out)]
        found = safe_cuts(rankings, _FITTED_LEVELS, risk)
        cuts: dict[float, float] = {}
        for level, cut in zip(_FITTED_LEVELS, found, strict=True):
            # A looser level never automates less than a stricter one.
            if safe := [each for each in (cut, *cuts.values()) if each is not None]:
                cuts[level] = min(safe)
        bounds = np.max([ranking.error_bounds(np.array([*cuts.values()]), risk) for ranking in rankings], axis=0)
        rounded_up = (np.ceil(bounds * SHARE_STEPS) / SHARE_STEPS).tolist()
        return cls(cuts, shown={level: bound for level, bound in zip(cuts, rounded_up, strict=True) if bound < level})

    @staticmethod
    def rule(answers: Calibrated, threshold: float | Floats, option: int | None) -> Ruling:
        return Ruling(automate=(_confidence(answers)[:, None] >= threshold)[:, 0])

    @staticmethod
    def judge(fate: Fate, option: int | None) -> Tally:
        return Tally(about=fate.automated, failed=fate.automated & (fate.top != fate.gold))

    @staticmethod
    def write(body: Json, served: Served, grant: Grant, option: int | None) -> None:
        body["automate"] = served.automate
        body["max_error"] = grant.promised

    def outlook(self, threshold: Threshold, held_out: Ranked, set_size: float | None) -> str:
        return f"{share_automated(held_out, threshold.value):.0%} automated"

    def shortfall(self, level: float, held_out: Ranked) -> str:
        return "none automated"


def _confidence(answers: Calibrated) -> Floats:
    return pick(answers.probabilities, answers.top)


def share_automated(answers: Ranked, cut: float | Floats) -> float:
    return float(np.average(answers.statistic >= cut, weights=answers.weight))


def ranking_of(answers: Ranked) -> Ranking:
    weights = by_band(answers.statistic, answers.weight, answers.worth)
    return Ranking(answers.statistic, answers.top != answers.gold, answers.item, weights)
