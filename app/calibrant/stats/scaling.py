"""Turn raw probabilities into calibrated ones. Options lie on the last axis, for one answer or for many."""

from dataclasses import dataclass

import numpy as np

from calibrant.stats.arrays import TINY, Floats, Ints, normalised, softmax

# How far, in logits, an option that would overtake the top one is held below it.
_RUNNER_UP_GAP = 1e-6


@dataclass(frozen=True, slots=True)
class Temperature:
    """JevOss's scaling: softmax(log(max(p, 1e-12)) / T)."""

    value: float

    def __call__(self, raw: Floats, top: Ints | int) -> Floats:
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
            np.log(leaning(probabilities) @ self.confusion, out=terms[at])
        if self.bias is not None:
            terms[-1] = self.bias
        return terms


@dataclass(frozen=True, slots=True)
class Scaling:
    """A softmax over weighted terms. The top option stays on top unless `reorder` is set."""

    terms: Terms
    weights: Floats
    reorder: bool = False

    def __call__(self, raw: Floats, top: Ints | int) -> Floats:
        is_top = one_hot(top, raw.shape[-1])
        terms = self.terms(normalised(raw), is_top)
        logits = (self.weights @ terms.reshape(len(terms), -1)).reshape(raw.shape)
        if not self.reorder and self.terms.count > len(self.terms.floors):
            ceiling = np.add.reduce(logits * is_top, axis=-1, keepdims=True)
            logits = np.minimum(logits, ceiling - _RUNNER_UP_GAP) + _RUNNER_UP_GAP * is_top
        return softmax(logits)


def leaning(probabilities: Floats) -> Floats:
    """How much the model leans towards each option. The root lets a runner-up speak too."""
    return np.sqrt(probabilities)


def one_hot(index: Ints | int, width: int) -> Floats:
    marks: Floats = np.equal.outer(index, np.arange(width)).astype(np.float64)
    return marks
