"""Turn raw probabilities into calibrated ones. Options lie on the last axis, for one answer or for many."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from calibrant.stats.arrays import TINY, Floats, normalised, softmax

# An option that would overtake the top one is held at this share of it.
_JUST_BELOW = 1 - 1e-6


class Scaled(NamedTuple):
    """`belief` is what the scaling would say if the top option were free to change. Sets are drawn from it."""

    probabilities: Floats
    belief: Floats


@dataclass(frozen=True, slots=True, eq=False)
class Temperature:
    """JevOss's scaling: softmax(log(max(p, 1e-12)) / T)."""

    value: float
    reorder = False

    def __call__(self, raw: Floats, top: ArrayLike) -> Scaled:
        probabilities = softmax(np.log(np.maximum(raw, TINY)) / self.value)
        return Scaled(probabilities, probabilities)


@dataclass(frozen=True, slots=True)
class Terms:
    """What a fitted scaling knows about each option.

    `floors` (f,) give one term log(p + floor) each. With weights that are not negative, their sum is an increasing
    curve that can flatten near zero, where rounding hides the true probability.
    `lead` adds two terms for the top option alone, so that it can be trusted more or less than the curve says.
    `confusion` (k, k) is how often each option proves true when the model leans towards another. It orders the
    options that the model rounded to zero. `bias` (k,) is a shift for each option.
    """

    floors: Floats
    lead: bool = False
    confusion: Floats | None = None
    bias: Floats | None = None

    @property
    def count(self) -> int:
        return len(self.floors) + 2 * self.lead + (self.confusion is not None) + (self.bias is not None)

    def __call__(self, probabilities: Floats, is_top: Floats) -> Floats:
        """(…, k) gives (terms, …, k)."""
        terms = np.empty((self.count, *probabilities.shape))
        at = len(self.floors)
        np.log(np.add.outer(self.floors, probabilities), out=terms[:at])
        if self.lead:
            terms[at] = is_top
            np.multiply(is_top, np.log(1.01 - probabilities), out=terms[at + 1])
            at += 2
        if self.confusion is not None:
            np.log(np.vecmat(leaning(probabilities), self.confusion), out=terms[at])
        if self.bias is not None:
            terms[-1] = self.bias
        return terms


@dataclass(frozen=True, slots=True, eq=False)
class Scaling:
    """A softmax over weighted terms. The top option stays on top unless `reorder` is set."""

    terms: Terms
    weights: Floats
    reorder: bool = False

    def __call__(self, raw: Floats, top: ArrayLike) -> Scaled:
        is_top = one_hot(top, raw.shape[-1])
        terms = self.terms(normalised(raw), is_top)
        # No matrix product here or in the terms: its rounding would depend on how many answers share the call.
        belief = softmax(np.add.reduce((terms.T * self.weights).T))
        return Scaled(belief if self.reorder else _kept_on_top(belief, is_top), belief)


def _kept_on_top(belief: Floats, is_top: Floats) -> Floats:
    """Leave the top option its probability, which users act on, and spread what exceeds it over the other options.

    The top option cannot have less than an even share.
    """
    on_top = np.vecdot(belief, is_top)[..., None]
    overtaken = np.maximum.reduce(belief, axis=-1, keepdims=True) > on_top
    if not overtaken.any():
        return belief
    width = belief.shape[-1]
    on_top = np.maximum(on_top, 1 / (width * _JUST_BELOW))
    cap, others = on_top * _JUST_BELOW, np.maximum(belief, 1e-200) * (1 - is_top)
    # With the m largest at the cap, the rest are stretched to fill what is left. The right m stretches furthest.
    uncapped = np.cumsum(np.sort(others, axis=-1), axis=-1)[..., 1:]
    stretch = np.maximum.reduce((1 - on_top - cap * np.arange(width - 2, -1, -1)) / uncapped, axis=-1, keepdims=True)
    return np.where(overtaken, np.minimum(others * stretch, cap) + on_top * is_top, belief)


def leaning(probabilities: Floats) -> Floats:
    """How much the model leans towards each option. The root lets a runner-up speak too."""
    return np.sqrt(probabilities)


def one_hot(index: ArrayLike, width: int) -> Floats:
    marks: Floats = np.equal.outer(index, np.arange(width)).astype(np.float64)
    return marks
