"""Turn raw probabilities into calibrated ones. Options lie on the last axis, for one answer or for many."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from calibrant.stats.arrays import TINY, Floats, Ints, normalised, pick, softmax
from calibrant.stats.lexicon import Lexicon

# An option that would overtake the top one is held at this share of it: a numerical margin, so that they never tie.
_JUST_BELOW = 1 - 1e-6
# A numerical floor: a belief that underflowed to zero could not be stretched, and would be divided by.
_LEAST_BELIEF = 1e-200
# Stands for one in log(1 - p), to keep it finite at p = 1. A choice: nearer to one, a rounded 1.0 would weigh more.
_JUST_ABOVE_ONE = 1.01
# The top option's own terms: a shift and a slope.
LEAD_TERMS = 2
# The regressions on a state's words. Once they are weighted, one lexicon holds both.
TEXT_TERMS = 2


@dataclass(frozen=True, slots=True, eq=False)
class Temperature:
    """JevOss's scaling: softmax(log(max(p, 1e-12)) / T)."""

    value: float
    reorder = False
    lexicon = None

    def belief(self, raw: Floats) -> Floats:
        return softmax(np.log(np.maximum(raw, TINY)) / self.value)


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
        count = len(self.floors)
        if self.lead:
            count += LEAD_TERMS
        if self.confusion is not None:
            count += 1
        if self.bias is not None:
            count += 1
        return count

    def __call__(self, probabilities: Floats, is_top: Floats) -> Floats:
        """`probabilities` and the one-hot `is_top`, both (…, k), give (terms, …, k)."""
        terms = np.empty((self.count, *probabilities.shape))
        filled = len(self.floors)
        np.log(np.add.outer(self.floors, probabilities), out=terms[:filled])
        if self.lead:
            terms[filled] = is_top
            np.multiply(is_top, np.log(_JUST_ABOVE_ONE - probabilities), out=terms[filled + 1])
            filled += LEAD_TERMS
        if self.confusion is not None:
            np.log(np.vecmat(leaning(probabilities), self.confusion), out=terms[filled])
        if self.bias is not None:
            terms[-1] = self.bias
        return terms


@dataclass(frozen=True, slots=True, eq=False)
class Scaling:
    """A softmax over weighted terms, plus what its `lexicon` reads in the state. `reorder` frees the top option."""

    terms: Terms
    weights: Floats
    reorder: bool = False
    lexicon: Lexicon | None = None

    def belief(self, raw: Floats, top: Ints, from_text: Floats | None = None) -> Floats:
        """`raw` (n, k), the index of its `top` option (n,), and the lexicon's logits (n, k) give (n, k)."""
        terms = self.terms(normalised(raw), one_hot(top, raw.shape[-1]))
        # No matrix product here or in the terms: its rounding would depend on how many answers share the call.
        logits = np.add.reduce((terms.T * self.weights).T)
        return softmax(logits if from_text is None else logits + from_text)


def served(belief: Floats, raw_top: Ints, *, reorder: bool) -> tuple[Floats, Ints]:
    """The probabilities (n, k) and top options (n,) that a belief is served as. The model's own top wins a tie."""
    if not reorder:
        return _kept_on_top(belief, one_hot(raw_top, belief.shape[-1])), raw_top
    is_overtaken = np.maximum.reduce(belief, axis=-1) > pick(belief, raw_top)
    return belief, np.where(is_overtaken, belief.argmax(axis=-1), raw_top)


def _kept_on_top(belief: Floats, is_top: Floats) -> Floats:
    """Leave the top option its probability, which users act on, and spread what exceeds it over the other options.

    The top option cannot have less than an even share. Both arguments and the result are (…, k).
    """
    on_top = np.vecdot(belief, is_top)[..., None]
    overtaken = np.maximum.reduce(belief, axis=-1, keepdims=True) > on_top
    if not overtaken.any():
        return belief
    width = belief.shape[-1]
    on_top = np.maximum(on_top, 1 / (width * _JUST_BELOW))
    cap = on_top * _JUST_BELOW
    others = np.maximum(belief, _LEAST_BELIEF) * (1 - is_top)
    # With the m largest at the cap, the rest are stretched to fill what is left. The right m stretches furthest.
    capped_counts = np.arange(width - 2, -1, -1)
    left_to_fill = 1 - on_top - cap * capped_counts
    uncapped_sums = np.cumsum(np.sort(others, axis=-1), axis=-1)[..., 1:]
    stretch = np.maximum.reduce(left_to_fill / uncapped_sums, axis=-1, keepdims=True)
    held_below_top = np.minimum(others * stretch, cap) + on_top * is_top
    return np.where(overtaken, held_below_top, belief)


def leaning(probabilities: Floats) -> Floats:
    """How much the model leans towards each option (…, k). The root lets a runner-up speak too."""
    return np.sqrt(probabilities)


def one_hot(index: ArrayLike, width: int) -> Floats:
    """Indices (…) give (…, width), with a one at each index."""
    marks: Floats = np.equal.outer(index, np.arange(width)).astype(np.float64)
    return marks
