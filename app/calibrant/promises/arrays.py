"""The arrays that a promise reads and gives. There are n answers, each with k options."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from calibrant.stats.arrays import Bools, Floats, Ints, normalised
from calibrant.stats.scaling import Scaling, Temperature, served
from calibrant.wire.labelled import OUTSIDE


class Calibrated(NamedTuple):
    """Answers after their scaling: `probabilities` and `belief` are (n, k), and `top` is (n,).

    `belief` is what the scaling would say if the top option were free to change. A set is a run among the first
    `ordered` options.
    """

    probabilities: Floats
    belief: Floats
    top: Ints
    ordered: int

    @classmethod
    def of(
        cls,
        scaling: Scaling | Temperature | None,
        raw: Floats,
        raw_top: Ints,
        ordered: int,
        from_text: Floats | None = None,
    ) -> "Calibrated":
        """A scaling with a lexicon must be given the logits (n, k) `from_text`."""
        if not isinstance(scaling, Scaling):
            # Neither changes the order of the options.
            probabilities = scaling.belief(raw) if scaling else normalised(raw)
            return cls(probabilities, probabilities, raw_top, ordered)
        assert from_text is not None or scaling.lexicon is None
        belief = scaling.belief(raw, raw_top, from_text)
        probabilities, top = served(belief, raw_top, reorder=scaling.reorder)
        return cls(probabilities, belief, top, ordered)

    def take(self, at: Ints) -> "Calibrated":
        return Calibrated(self.probabilities[at], self.belief[at], self.top[at], self.ordered)


class Ranked(NamedTuple):
    """Labelled answers for a fit, all (n,). `statistic` is what the promise's threshold is compared with.

    `weight` is an answer's say, of which `worth` is the part that comes from how its stretch was labelled. An
    `unheard` one stands for answers whose labels are missing.
    """

    statistic: Floats
    top: Ints
    gold: Ints
    item: Ints
    weight: Floats
    worth: Floats
    decided_at: Floats
    unheard: Bools

    def only(self, wanted: Bools | Ints) -> "Ranked":
        return Ranked._make(column[wanted] for column in self)


class Fate(NamedTuple):
    """What became of labelled answers, all (n,). `in_set` says whether the set held the truth."""

    top: Ints
    gold: Ints
    in_set: Bools
    automated: Bools


class Ruling(NamedTuple):
    """What a promise does with answers.

    It says which options (n, k) must be in their `sets`, which answers (n,) to `automate`, or which to `withhold` from
    automation whatever another promise says.
    """

    sets: Bools | None = None
    automate: Bools | None = None
    withhold: Bools | None = None

    @classmethod
    def together(cls, rulings: Sequence["Ruling"]) -> "Ruling":
        """A set holds all that any promise needs, and an answer is automated only if each allows it."""
        needed = [ruling.sets for ruling in rulings if ruling.sets is not None]
        allowed = [ruling.automate for ruling in rulings if ruling.automate is not None]
        if allowed:
            allowed += [~ruling.withhold for ruling in rulings if ruling.withhold is not None]
        return cls(
            sets=reduce(np.logical_or, needed) if needed else None,
            automate=reduce(np.logical_and, allowed) if allowed else None,
        )

    def fate(self, top: Ints, gold: Ints) -> Fate:
        count = len(top)
        in_set = np.ones(count, np.bool_) if self.sets is None else self.sets[np.arange(count), np.maximum(gold, 0)]
        automated = np.zeros(count, np.bool_) if self.automate is None else self.automate
        return Fate(top, gold, in_set & (gold != OUTSIDE), automated)


class Tally(NamedTuple):
    """The answers (n,) that a promise's rate is `about`, and which of all answers `failed` it."""

    about: Bools
    failed: Bools
