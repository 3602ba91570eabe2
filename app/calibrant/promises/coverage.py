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
    def fit(cls, held_out: Ranked, final: Ranked, risk: float) -> Self:
        aimed = {level: level + _margin(level, held_out, risk) for level in _FITTED_LEVELS}
        levels = [*aimed, *aimed.values()]
        on_held_out = conformal.thresholds(held_out.statistic, held_out.item, held_out.weight, levels)
        on_final = conformal.thresholds(final.statistic, final.item, final.weight, levels)
        found = {level: min(on_held_out[level], on_final[level]) * _HAIR for level in on_held_out.keys() & on_final}
        # Where the labels are too few for its margin, a level is as cautious as they allow.
        widest = min(found.values(), default=0.0)
        return cls({level: found.get(higher, widest) for level, higher in aimed.items() if level in found})

    @classmethod
    def while_suspended(cls, since_failure: Ranked) -> Self:
        """Sets as wide as those labels ask for."""
        return cls.fit(since_failure, since_failure, RISK)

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
        never_covered = np.average(held_out.statistic == conformal.NEVER_COVERED, weights=held_out.weight)
        if never_covered >= 1 - level:
            return None
        labels = len(held_out.item)
        labels_an_item = labels / len(np.unique(held_out.item))
        return max(math.ceil(conformal.items_needed(level) * labels_an_item), labels + 1)


def _margin(level: float, answers: Ranked, risk: float) -> float:
    """None for a fit that has all of the risk to itself, and so is not one of many."""
    if risk >= RISK:
        return 0.0
    item_weights = np.bincount(dense(answers.item), answers.weight)
    effective_items = item_weights.sum() ** 2 / (item_weights @ item_weights)
    return float(_SELECTION_MARGIN * math.sqrt(level * (1 - level) / effective_items))
