"""Choose and fit a group's scaling, giving it more parameters only while held-out answers gain."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from calibrant.calibration.file import ScalingSpec
from calibrant.evidence.columns import Block, Evidence
from calibrant.promises.arrays import Calibrated
from calibrant.stats.arrays import Bools, Floats, Ints, dense, mean_and_error, normalised
from calibrant.stats.logit import Design, Prior, cross_fit, fit_bias
from calibrant.stats.metrics import log_loss
from calibrant.stats.scaling import Scaling, Terms, leaning, one_hot
from calibrant.wire.labelled import OUTSIDE

# The customary number: a scaling fitted on nine tenths is close to the final one.
FOLDS = 10
# A handful of weights is settled long before this many probabilities, or these many answers.
_MOST_CELLS = 100_000
_FEWEST_ANSWERS = 2000
_MOST_ANSWERS = 6000
# A confusion matrix grows with the square of the options, and is stored in the file.
_MOST_CONFUSED = 255
# A choice: a decade apart, so that the curve can bend anywhere between a rounded zero and a half.
_MORE_FLOORS = (0.003, 0.03, 0.3)
# The first floor is kept between these: above the noise of floats, and a tenth of rounding to two decimals.
_LOWEST_FLOOR = 1e-9
_HIGHEST_FLOOR = 1e-3
# Keeps the logarithm of an exact power of ten from being rounded down past it.
_LOG_ROUNDING = 1e-6
# How many standard errors a richer scaling must gain on held-out answers. A choice: noise passes about once in 15.
_STANDARD_ERRORS = 1.5
# The model's own spread counts as this much of a label in a confusion matrix. A choice.
_SPREAD_AS_LABEL = 0.5
# The decimals that the file keeps. The final scaling is rounded before thresholds are fitted on it.
_WEIGHT_DECIMALS = 6
_CONFUSION_DECIMALS = 7
_SMALLEST_CONFUSION = 1e-7
# The prior. Choices: the first weight leans to 1, twice as firmly as the others lean to 0, and stays positive so that
# the curve rises. The two weights of the top option may be negative, and their bound only keeps the search finite.
_FIRST_PRECISION = 2
_LOWEST_FIRST_WEIGHT = 0.01
_LOWEST_LEAD_WEIGHT = -50


@dataclass(frozen=True)
class CrossFit:
    """A scaling fitted on all answers, and for each fold one fitted without it."""

    final: Scaling
    without: list[Scaling]

    def reordering(self) -> "CrossFit":
        without = [replace(scaling, reorder=True) for scaling in self.without]
        return CrossFit(replace(self.final, reorder=True), without)

    def held_out(self, evidence: Evidence) -> Iterator[tuple[Block, Calibrated]]:
        """Each answer under the scaling that never saw it. The evidence must be what was fitted on, or its start."""
        folds = _folds_of(evidence)
        for block in evidence.blocks(folds):
            yield block, block.under(self.without[folds[block.at[0]]])


@dataclass(frozen=True)
class ChosenScaling:
    """`reorder_gain` is the held-out accuracy that changing the top option would add, where that is shown."""

    fit: CrossFit
    reorder_gain: float | None = None


class _FoldTerms(NamedTuple):
    """Where terms are learnt from labels, each fold gets ones that were learnt `without` it."""

    final: Terms
    without: list[Terms]

    @classmethod
    def fixed(cls, terms: Terms) -> "_FoldTerms":
        return cls(terms, [terms] * FOLDS)

    def with_confusion(self, final: Floats, without: list[Floats]) -> "_FoldTerms":
        by_fold = [replace(terms, confusion=own) for terms, own in zip(self.without, without, strict=True)]
        return _FoldTerms(replace(self.final, confusion=final), by_fold)

    def with_bias(self, final: Floats, without: list[Floats]) -> "_FoldTerms":
        by_fold = [replace(terms, bias=own) for terms, own in zip(self.without, without, strict=True)]
        return _FoldTerms(replace(self.final, bias=final), by_fold)


class _ScalingTrial(NamedTuple):
    """Held-out log loss of the belief (n,) and of what is served (summed), and the change (n,) in being right."""

    fit: CrossFit
    belief_loss: Floats
    served_loss: float
    right_if_reordered: Floats


def choose_scaling(evidence: Evidence, *, one_question: bool, allow_reorder: bool = False) -> ChosenScaling:
    """`evidence` must be shuffled. Terms tied to options need `one_question`."""
    search = _Search(evidence)
    curved = Terms(np.array([search.floor, *_MORE_FLOORS]))
    search.consider(_FoldTerms.fixed(curved))
    richest = _FoldTerms.fixed(replace(curved, lead=True))
    search.consider(richest)
    if not one_question:
        return ChosenScaling(search.best.fit)

    bias, bias_without = search.biases()
    if 1 < len(bias) <= _MOST_CONFUSED:
        richest = richest.with_confusion(*_confusions(evidence))
        search.consider(richest)
    biased = search.consider(richest.with_bias(bias, bias_without))
    if not search.shows_gain(biased.right_if_reordered):
        return ChosenScaling(search.best.fit)
    fit = biased.fit.reordering() if allow_reorder else search.best.fit
    return ChosenScaling(fit, reorder_gain=float(biased.right_if_reordered.mean()))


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


class _Search:
    """Tries ever richer terms on the first of the answers, starting from one temperature, and keeps the best."""

    def __init__(self, evidence: Evidence) -> None:
        count = np.clip(_MOST_CELLS / evidence.width.mean(), _FEWEST_ANSWERS, _MOST_ANSWERS)
        # A scaling shares belief among the options, so a truth outside them teaches it nothing.
        teaches = _like_traffic(evidence) & (evidence.gold != OUTSIDE)
        first = np.flatnonzero(teaches if teaches.any() else ~teaches)[: int(count)]
        self._evidence = evidence.take(first)
        self._folds = _folds_of(evidence)[first]
        self._blocks = list(self._evidence.blocks(self._folds))
        self._weights: Floats = np.empty(0)
        self.floor = _floor(self._blocks)
        self._simplest = self._run(_FoldTerms.fixed(Terms(np.array([self.floor]))))
        self.best = self._simplest

    def consider(self, terms: _FoldTerms) -> _ScalingTrial:
        trial = self._run(terms)
        believes_better = self.shows_gain(self.best.belief_loss - trial.belief_loss)
        if believes_better and trial.served_loss <= self._simplest.served_loss:
            self.best = trial
        return trial

    def shows_gain(self, gains: Floats) -> bool:
        gain, error = mean_and_error(gains, self._evidence.item)
        return gain > _STANDARD_ERRORS * error

    def biases(self) -> tuple[Floats, list[Floats]]:
        """A shift for each option under the best scaling so far: from all answers, and without each fold."""
        belief = np.concatenate([block.under(self.best.fit.final).belief for block in self._blocks])
        truth = np.concatenate([block.truth for block in self._blocks])
        folds = np.concatenate([self._folds[block.at] for block in self._blocks])
        without = [fit_bias(belief[folds != fold], truth[folds != fold]) for fold in range(FOLDS)]
        return fit_bias(belief, truth).round(_WEIGHT_DECIMALS), without

    def _run(self, terms: _FoldTerms) -> _ScalingTrial:
        fit = self._fit(terms)
        belief_loss = np.empty(len(self._evidence))
        served_loss = np.empty(len(self._evidence))
        right_if_reordered = np.empty(len(self._evidence))
        for block in self._blocks:
            calibrated = block.under(fit.without[self._fold_of(block)])
            belief_loss[block.at] = log_loss(calibrated.belief, block.truth)
            served_loss[block.at] = log_loss(calibrated.probabilities, block.truth)
            would_be_right = calibrated.belief.argmax(axis=1) == block.gold
            is_right = calibrated.top == block.gold
            right_if_reordered[block.at] = would_be_right.astype(np.float64) - is_right
        return _ScalingTrial(fit, belief_loss, served_loss.sum(), right_if_reordered)

    def _fit(self, terms: _FoldTerms) -> CrossFit:
        designs = []
        for fold, own_terms in enumerate(terms.without):
            blocks = [block for block in self._blocks if self._fold_of(block) == fold]
            designs.append(_design(blocks, own_terms))
        prior = _prior(terms.final)
        # Each trial adds terms to the one before, and starts from its weights.
        start = np.concatenate([self._weights, prior.centre[len(self._weights) :]])
        self._weights, weights_without = cross_fit(designs, prior, start)
        final = Scaling(terms.final, self._weights.round(_WEIGHT_DECIMALS))
        return CrossFit(final, list(map(Scaling, terms.without, weights_without)))

    def _fold_of(self, block: Block) -> int:
        return int(self._folds[block.at[0]])


def _folds_of(evidence: Evidence) -> Ints:
    return dense(evidence.item) % FOLDS


def _shares(evidence: Evidence) -> Floats:
    """Each answer's say, scaled so that all sum to their effective size. Even weights give 1 for each."""
    say = evidence.say
    shares: Floats = say * (say.sum() / (say @ say))
    return shares


def _like_traffic(evidence: Evidence) -> Bools:
    """A part of the answers in which the light ones are thinned out.

    People see mostly doubtful answers. A scaling that was fitted on those as they come would rank sure ones badly.
    """
    running = np.floor(np.cumsum(np.minimum(_shares(evidence), 1)) + 0.5)
    is_kept: Bools = np.diff(running, prepend=0) > 0
    return is_kept


def _floor(blocks: list[Block]) -> float:
    """A tenth of the step to which the upstream seems to round."""
    smallest = min(block.raw[block.raw > 0].min() for block in blocks)
    step = 10 ** np.floor(np.log10(smallest) + _LOG_ROUNDING)
    return float(np.clip(step / 10, _LOWEST_FLOOR, _HIGHEST_FLOOR))


def _confusions(evidence: Evidence) -> tuple[Floats, list[Floats]]:
    """Smoothed shares (k, k) of the truth by the option leant towards: from all answers, and without each fold."""
    width = len(evidence.key_at(0).question.options)
    folds = _folds_of(evidence)
    labels = _shares(evidence)
    counts = np.zeros((FOLDS, width, width))
    for block in evidence.blocks(folds):
        probabilities = normalised(block.raw)
        # The model's own spread shows which options lie close, long before labels have seen every pair.
        seen = (block.truth + probabilities * _SPREAD_AS_LABEL) * labels[block.at, None]
        counts[folds[block.at[0]]] += leaning(probabilities).T @ seen

    def shares(counted: Floats) -> Floats:
        # Each row starts with one label, spread evenly.
        return normalised(np.maximum(counted, 0) + 1 / width)

    total = counts.sum(axis=0)
    final = np.maximum(shares(total).round(_CONFUSION_DECIMALS), _SMALLEST_CONFUSION)
    return final, [shares(total - own) for own in counts]


def _design(blocks: list[Block], terms: Terms) -> Design:
    """Each list starts with an empty array, since a fold may have no answers."""
    values: list[Floats] = [np.empty((terms.count, 0))]
    truths: list[Floats] = [np.empty(0)]
    widths: list[Ints] = [np.empty(0, np.int64)]
    for block in blocks:
        by_term = terms(normalised(block.raw), one_hot(block.top, block.width))
        values.append(by_term.reshape(terms.count, -1))
        truths.append(block.truth.ravel())
        widths.append(np.full(len(block.at), block.width))
    return Design(np.concatenate(values, axis=1), np.concatenate(truths), np.concatenate(widths))


def _prior(terms: Terms) -> Prior:
    """Weakly towards leaving the probabilities alone, which keeps a small sample with no errors from certainty."""
    centre = np.zeros(terms.count)
    centre[0] = 1
    precision = np.ones(terms.count)
    precision[0] = _FIRST_PRECISION
    lowest = np.zeros(terms.count)
    lowest[0] = _LOWEST_FIRST_WEIGHT
    if terms.lead:
        first_lead = len(terms.floors)
        lowest[first_lead : first_lead + 2] = _LOWEST_LEAD_WEIGHT
    return Prior(centre, precision, lowest)
