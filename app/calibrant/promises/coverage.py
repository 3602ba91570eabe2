"""The promise that a set holds the truth."""

import math
from typing import Self

import numpy as np

from calibrant.promises.arrays import Calibrated, Fate, Ranked, Ruling, Tally
from calibrant.promises.promise import Promise, Threshold, Words
from calibrant.stats import beta, conformal
from calibrant.stats.arrays import Floats, Ints
from calibrant.wire.jsontext import Json
from calibrant.wire.served import Grant, Served

_FITTED_LEVELS = (*(percent / 100 for percent in range(50, 100)), 0.995, 0.999)
# Thresholds give way by a hair, so that rounding cannot drop a tie.
_HAIR = 1 - 1e-9
# `fit` prints the range in which 9 samples out of 10 leave the real coverage.
_RANGE = (0.05, 0.95)


class Coverage(Promise):
    """Of a group's sets, at least the share `level` holds the truth. A threshold is the least plausibility in a set."""

    name = "coverage"
    words = Words(
        title="Coverage",
        benefit="sets",
        signal="coverage",
        gauge_help="The share of sets that held the truth, from recent random labels",
        ask_help="Add a `set` that holds the truth this often",
        answer_fields={
            "set": (list[str], "Most probable first; never empty; holds `choice`"),
            "coverage": (float, "The level used, or null with a set of every option"),
        },
    )
    holds_when_pooled = True
    printed_levels = (0.9, 0.95)
    reported_levels = (0.8, 0.9, 0.95, 0.99)
    checked_levels = reported_levels
    usual_level = 0.9

    @staticmethod
    def failure_rate(level: float) -> float:
        return 1 - level

    @staticmethod
    def statistic(answers: Calibrated, gold: Ints) -> Floats:
        return conformal.conformity(answers.belief, answers.ordered, answers.top, gold)

    @classmethod
    def fit(cls, held_out: Ranked, final: Ranked) -> Self:
        on_held_out = conformal.thresholds(held_out.statistic, held_out.item, held_out.weight, _FITTED_LEVELS)
        on_final = conformal.thresholds(final.statistic, final.item, final.weight, _FITTED_LEVELS)
        supported = on_held_out.keys() & on_final.keys()
        return cls({level: min(on_held_out[level], on_final[level]) * _HAIR for level in supported})

    @staticmethod
    def rule(answers: Calibrated, grant: Grant, threshold: float | None) -> Ruling:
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

    @staticmethod
    def outlook(threshold: Threshold, held_out: Ranked, set_size: float | None) -> str:
        items = len(np.unique(held_out.item))
        # Ties, and a top option that is often right, can cover more than the level asks.
        covered = np.average(held_out.statistic >= threshold.value, weights=held_out.weight)
        rank = max(conformal.rank(threshold.level, items), int(covered * items))
        rank = min(rank, items)
        low, high = (beta.quantile(rank, items + 1 - rank, share) for share in _RANGE)
        return f"sets of {set_size:.2f} ({low:.0%}–{high:.0%})"

    @staticmethod
    def labels_needed(level: float, held_out: Ranked) -> int | None:
        labels = len(held_out.item)
        labels_an_item = labels / len(np.unique(held_out.item))
        return max(math.ceil(conformal.items_needed(level) * labels_an_item), labels + 1)
