"""Choose and fit a group's scaling, giving it more parameters only while held-out answers gain."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from calibrant.calibration.file import ScalingSpec
from calibrant.fitting.sample import Block, Outputs, Sample
from calibrant.stats.arrays import Floats, Ints, dense, mean_and_error, normalised
from calibrant.stats.logit import Design, Prior, cross_fit, fit_bias
from calibrant.stats.metrics import log_loss
from calibrant.stats.scaling import Scaling, Terms, leaning, one_hot

FOLDS = 10
# A handful of weights is settled long before this many answers, or this many probabilities.
_MOST_ANSWERS, _FEWEST_ANSWERS, _MOST_CELLS = 6000, 2000, 100_000
_MOST_CONFUSED = 255
_MORE_FLOORS = (0.003, 0.03, 0.3)
# How many standard errors a richer scaling must gain on held-out answers.
_EVIDENCE = 1.5


@dataclass(frozen=True)
class CrossFit:
    """A scaling fitted on all answers, and for each fold one fitted without it."""

    final: Scaling
    without: list[Scaling]

    def reordering(self) -> "CrossFit":
        return CrossFit(replace(self.final, reorder=True), [replace(each, reorder=True) for each in self.without])

    def held_out(self, blocks: Iterable[Block], folds: Ints) -> Iterator[tuple[Block, Outputs]]:
        """The outputs for blocks that each lie in one fold."""
        for block in blocks:
            yield block, block.scaled(self.without[folds[block.at[0]]])


@dataclass(frozen=True)
class Choice:
    """`reorder_gain` is the held-out accuracy that changing the top option would add, where evidence supports it."""

    fit: CrossFit
    reorder_gain: float | None = None


def folds_of(sample: Sample) -> Ints:
    return dense(sample.item) % FOLDS


def choose_scaling(sample: Sample, *, one_question: bool, allow_reorder: bool = False) -> Choice:
    """`sample` must be shuffled. Terms tied to options need `one_question`."""
    trials = _Trials(sample)
    floor = trials.floor()
    best = simplest = trials.run(Terms(np.array([floor])))

    def consider(terms: Terms, by_fold: list[Terms] | None = None) -> _Trial:
        nonlocal best
        trial = trials.run(terms, by_fold)
        if trials.shows_gain(best.belief_loss - trial.belief_loss) and trial.served_loss <= simplest.served_loss:
            best = trial
        return trial

    curved = Terms(np.array([floor, *_MORE_FLOORS]))
    consider(curved)
    consider(leading := replace(curved, lead=True))
    if not one_question:
        return Choice(best.fit)
    shifts, richest = trials.biases(best.fit.final), [leading] * (FOLDS + 1)
    if 1 < len(shifts[0]) <= _MOST_CONFUSED:
        richest = [replace(leading, confusion=each) for each in _confusions(sample)]
        consider(richest[0], richest[1:])
    richest = [replace(each, bias=shift) for each, shift in zip(richest, shifts, strict=True)]
    free = consider(richest[0], richest[1:])
    if not trials.shows_gain(free.right_if_reordered):
        return Choice(best.fit)
    return Choice(free.fit.reordering() if allow_reorder else best.fit, float(free.right_if_reordered.mean()))


def _confusions(sample: Sample) -> list[Floats]:
    """Smoothed shares (k, k) of the truth by the option leant towards: from all answers, then without each fold."""
    width, folds = len(sample.questions[sample.question[0]].options), folds_of(sample)
    counts = np.zeros((FOLDS, width, width))
    for block in sample.blocks(folds):
        probabilities = normalised(block.raw)
        # The model's own spread shows which options lie close, long before labels have seen every pair.
        counts[folds[block.at[0]]] += leaning(probabilities).T @ (block.truth + probabilities / 2)
    total = counts.sum(axis=0)
    whole, *parts = (normalised(np.maximum(each, 0) + 1 / width) for each in (total, *(total - counts)))
    return [np.maximum(whole.round(7), 1e-7), *parts]


def spec_of(scaling: Scaling) -> ScalingSpec:
    terms = scaling.terms
    return ScalingSpec(
        floors=terms.floors.tolist(),
        lead=terms.lead,
        confusion=None if terms.confusion is None else terms.confusion.tolist(),
        bias=None if terms.bias is None else terms.bias.tolist(),
        weights=scaling.weights.tolist(),
        reorder=scaling.reorder,
    )


@dataclass(frozen=True)
class _Trial:
    """Held-out log loss of the belief (n,), of what is served (summed), and the change (n,) in being right."""

    fit: CrossFit
    belief_loss: Floats
    served_loss: float
    right_if_reordered: Floats


class _Trials:
    def __init__(self, sample: Sample) -> None:
        typical_width = sample.shapes[sample.question, 0].mean()
        self._sample = sample.take(slice(int(np.clip(_MOST_CELLS / typical_width, _FEWEST_ANSWERS, _MOST_ANSWERS))))
        self._folds = folds_of(self._sample)
        self._weights: Floats = np.empty(0)
        self._blocks = list(self._sample.blocks(self._folds))

    def floor(self) -> float:
        """A tenth of the step to which the upstream seems to round."""
        smallest = min(block.raw[block.raw > 0].min() for block in self._blocks)
        return float(np.clip(10 ** np.floor(np.log10(smallest) + 1e-6) / 10, 1e-9, 1e-3))

    def run(self, terms: Terms, by_fold: list[Terms] | None = None) -> _Trial:
        """Fit weights for `terms`. Where terms are learnt from labels, each fold gets ones learnt without it."""
        by_fold = by_fold or [terms] * FOLDS
        designs = [_design(blocks, each) for blocks, each in zip(self._by_fold, by_fold, strict=True)]
        prior = _prior(terms)
        # Each trial adds terms to the one before, and starts from its weights.
        start = np.concatenate([self._weights, prior.centre[len(self._weights) :]])
        weights, without = cross_fit(designs, prior, start)
        self._weights = weights
        fit = CrossFit(Scaling(terms, weights.round(6)), list(map(Scaling, by_fold, without)))
        believed, served, right = np.empty((3, len(self._sample)))
        for block, (probabilities, belief, top) in fit.held_out(self._blocks, self._folds):
            believed[block.at] = log_loss(belief, block.truth)
            served[block.at] = believed[block.at] if probabilities is belief else log_loss(probabilities, block.truth)
            right[block.at] = 1.0 * (belief.argmax(axis=1) == block.gold) - (top == block.gold)
        return _Trial(fit, believed, served.sum(), right)

    def shows_gain(self, gains: Floats) -> bool:
        gain, error = mean_and_error(gains, self._sample.item)
        return gain > _EVIDENCE * error

    def biases(self, scaling: Scaling) -> list[Floats]:
        """A shift for each option: from all answers, then without each fold."""
        probabilities = np.concatenate([scaling(block.raw, block.top).belief for block in self._blocks])
        truth = np.concatenate([block.truth for block in self._blocks])
        folds = np.concatenate([self._folds[block.at] for block in self._blocks])
        parts = [fit_bias(probabilities[folds != fold], truth[folds != fold]) for fold in range(FOLDS)]
        return [fit_bias(probabilities, truth).round(6), *parts]

    @cached_property
    def _by_fold(self) -> list[list[Block]]:
        return [[block for block in self._blocks if self._folds[block.at[0]] == fold] for fold in range(FOLDS)]


def _design(blocks: list[Block], terms: Terms) -> Design:
    values = [terms(normalised(block.raw), one_hot(block.top, block.width)) for block in blocks]
    return Design(
        np.concatenate([np.empty((terms.count, 0)), *(each.reshape(terms.count, -1) for each in values)], axis=1),
        np.concatenate([np.empty(0), *(block.truth.ravel() for block in blocks)]),
        np.concatenate([np.empty(0, np.int64), *(np.full(len(block.at), block.width) for block in blocks)]),
    )


def _prior(terms: Terms) -> Prior:
    """Weakly towards leaving the probabilities alone, which keeps a small sample with no errors from certainty."""
    centre, precision, lowest = np.zeros(terms.count), np.ones(terms.count), np.zeros(terms.count)
    centre[0], precision[0], lowest[0] = 1, 2, 0.01
    if terms.lead:
        lowest[len(terms.floors) : len(terms.floors) + 2] = -50
    return Prior(centre, precision, lowest)
