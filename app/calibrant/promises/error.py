"""The promise that few automated answers are wrong."""

from typing import Self

import numpy as np

from calibrant.promises.arrays import Calibrated, Fate, Ranked, Ruling, Tally
from calibrant.promises.promise import Promise, Threshold, Words
from calibrant.stats.arrays import Floats, Ints, pick
from calibrant.stats.pooling import by_band
from calibrant.stats.risk import Ranking, safe_cuts
from calibrant.wire.jsontext import Json
from calibrant.wire.served import Grant, Served

_FITTED_LEVELS = (0.005, *(percent / 100 for percent in range(1, 21)))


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
        ask_help="Add `automate`, with at most this share of errors",
        answer_fields={
            "automate": (bool, None),
            "max_error": (float, "The level used, or null with `automate` false"),
        },
    )
    holds_when_pooled = False
    automates = True
    printed_levels = (0.05, 0.1)
    reported_levels = (0.01, 0.02, 0.05, 0.1, 0.2)

    @staticmethod
    def failure_rate(level: float) -> float:
        return level

    @staticmethod
    def statistic(answers: Calibrated, gold: Ints) -> Floats:
        return _confidence(answers)

    @classmethod
    def fit(cls, held_out: Ranked, final: Ranked, risk: float, options: int = 0) -> Self:
        found = safe_cuts([ranking_of(final), ranking_of(held_out)], _FITTED_LEVELS, risk)
        cuts: dict[float, float] = {}
        for level, cut in zip(_FITTED_LEVELS, found, strict=True):
            # A looser level never automates less than a stricter one.
            if safe := [each for each in (cut, *cuts.values()) if each is not None]:
                cuts[level] = min(safe)
        return cls(cuts)

    @staticmethod
    def rule(answers: Calibrated, grant: Grant, threshold: float | Floats | None) -> Ruling:
        least_confident = np.inf if threshold is None else threshold
        return Ruling(grant, automate=_confidence(answers) >= least_confident)

    @staticmethod
    def judge(fate: Fate) -> Tally:
        return Tally(about=fate.automated, failed=fate.automated & (fate.top != fate.gold))

    @staticmethod
    def write(body: Json, served: Served, grant: Grant) -> None:
        body["automate"] = served.automate
        body["max_error"] = grant.promised

    def outlook(self, threshold: Threshold, held_out: Ranked, set_size: float | None) -> str:
        automated = np.average(held_out.statistic >= threshold.value, weights=held_out.weight)
        return f"{automated:.0%} automated"

    @staticmethod
    def shortfall(level: float, held_out: Ranked) -> str:
        return "none automated"


def _confidence(answers: Calibrated) -> Floats:
    return pick(answers.probabilities, answers.top)


def ranking_of(answers: Ranked) -> Ranking:
    weights = by_band(answers.statistic, answers.weight, answers.worth)
    return Ranking(answers.statistic, answers.top != answers.gold, answers.item, weights)
