"""Choose and fit a group's scaling, giving it more parameters only while held-out answers gain."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from calibrant.evidence.columns import Block, Evidence
from calibrant.fitting.terms import FOLDS, ByFold, GroupTerms, Uses, confusion_of, floor_of, folds_of, shares_of
from calibrant.fitting.text import TextFit
from calibrant.promises.arrays import Calibrated
from calibrant.stats.arrays import Bools, Floats, dense, softmax
from calibrant.stats.logit import Design, cross_fit, fit_biases
from calibrant.stats.metrics import log_loss
from calibrant.stats.scaling import TEXT_TERMS, Scaling, served
from calibrant.wire.labelled import OUTSIDE
from calibrant.wire.questions import TYPES

# A handful of weights is settled long before this many probabilities, or these many answers.
_MOST_CELLS = 100_000
_FEWEST_ANSWERS = 2000
_MOST_ANSWERS = 6000
# These models are usually about twice too sure.
_FIRST_GUESS = 0.5
# Any held-out gain earns a term its place, which did better than asking for a sure one. Text must gain this many
# standard errors, since it swells the file and ties the promise to the state. A choice.
_STANDARD_ERRORS_FOR_TEXT = 2.5
# Noise in a few weights would change top options for the worse, so a change must gain this many in accuracy. Two
# options are never clamped, so there the terms themselves need that gain, or a sure one in log loss. Choices.
_STANDARD_ERRORS_TO_REORDER = 0.75
_SURE = 2


@dataclass(frozen=True)
class CrossFit:
    """A scaling's weights, from all of a group's answers and without each fold."""

    evidence: Evidence
    terms: GroupTerms
    uses: Uses
    weights: ByFold
    reorder: bool

    @cached_property
    def final(self) -> Scaling:
        return self.terms.scaling(self.uses, self.weights.final, reorder=self.reorder)

    def held_out(self) -> Iterator[tuple[Block, Calibrated]]:
        """Each answer under the scaling that never saw it."""
        for block in self.evidence.blocks():
            yield block, self.under_own_fold(block, self.terms.held_out(block, self.uses))

    def under_own_fold(self, block: Block, terms: Floats) -> Calibrated:
        weights = self.weights.without[self.terms.folds[block.at]]
        belief = softmax(np.einsum("nd,dnk->nk", weights, terms))
        probabilities, top = served(belief, block.top, reorder=self.reorder)
        return Calibrated(probabilities, belief, top, block.ordered)

    def under_final(self, block: Block) -> Calibrated:
        """Text stays held out even here, since it knows its own examples by heart."""
        from_text = None
        if self.uses.text and self.terms.text:
            from_text = self.weights.final[-TEXT_TERMS:] @ self.terms.text.held_out[block.at]
        return Calibrated.of(self.final, block.raw, block.top, block.ordered, from_text)


class _Trial(NamedTuple):
    """Held-out log loss of the belief (n,) and of what is served (summed), and the gain (n,) in being right."""

    fit: CrossFit
    belief_loss: Floats
    served_loss: float
    right_gained: Floats


def choose_for_pool(evidence: Evidence, *, allow_reorder: bool) -> CrossFit:
    """For shuffled answers to several questions."""
    search = _Search(evidence, reorder=allow_reorder)
    search.consider(Uses(curve=True))
    # A curve alone keeps the order of the options, so that a noul never has to be clamped.
    if not (evidence.question_type == TYPES.index("noul")).any():
        search.consider(Uses(curve=True, lead=True))
    return search.chosen()


def choose_for_question(
    evidence: Evidence, unlabelled: Evidence | None, text: TextFit | None = None, *, allow_reorder: bool
) -> CrossFit:
    """For shuffled answers to one question, which allows terms that are tied to its options."""
    search = _Search(evidence, reorder=allow_reorder or evidence.key_at(0).question.type == "noul")
    richest = Uses(curve=True, lead=True)
    search.consider(richest)
    bias = search.bias()
    confusion = confusion_of(evidence, search.terms.folds, unlabelled)
    search.terms = replace(search.terms, confusion=confusion, bias=bias, text=text)
    if confusion:
        richest = richest._replace(confusion=True)
        search.consider(richest)
    else:
        search.consider(search.best.fit.uses._replace(bias=True))
    without_text = search.consider(richest._replace(bias=True))
    if text:
        search.consider(richest._replace(bias=True, text=True), rival=without_text)
    return search.chosen()


class _Search:
    """Tries ever richer terms on the first of the answers, starting from one temperature, and keeps the best."""

    def __init__(self, evidence: Evidence, *, reorder: bool) -> None:
        count = np.clip(_MOST_CELLS / evidence.width.mean(), _FEWEST_ANSWERS, _MOST_ANSWERS)
        # A scaling shares belief among the options, so a truth outside them teaches it nothing.
        teaches = _like_traffic(evidence) & (evidence.gold != OUTSIDE)
        first = np.flatnonzero(teaches if teaches.any() else ~teaches)[: int(count)]
        self._evidence = evidence
        self._reorder = reorder
        self._may_clamp = not reorder or evidence.width.max() > 2
        folds = folds_of(evidence)
        # In the order of their folds, which saves sorting them for each trial.
        self._blocks = list(evidence.blocks(among=first[np.argsort(folds[first], kind="stable")]))
        at = np.concatenate([block.at for block in self._blocks])
        self.terms = GroupTerms(folds, floor_of(self._blocks))
        self._items = dense(evidence.item[at])
        self._folds = self.terms.folds[at]
        self._widths = evidence.width[at]
        self._truth = np.concatenate([block.truth.ravel() for block in self._blocks])
        # Each trial starts from the weights of the one before, by the name of the term.
        self._last_weights = {"floor": _FIRST_GUESS}
        self._simplest = self._run(Uses())
        self.best = self._simplest

    def consider(self, uses: Uses, rival: _Trial | None = None) -> _Trial:
        """Text must also beat its `rival`, which has all the same terms but for that."""
        trial = self._run(uses)
        gains = self.best.belief_loss - trial.belief_loss
        beats_rival = rival is None or self._shows(rival.belief_loss - trial.belief_loss, _STANDARD_ERRORS_FOR_TEXT)
        serves_worse = trial.served_loss > self._simplest.served_loss
        is_safe = self._may_clamp or self._may_reorder(trial) or self._is_sure(trial)
        if gains.sum() > 0 and beats_rival and is_safe and not serves_worse:
            self.best = trial
        return trial

    def chosen(self) -> CrossFit:
        if self._may_clamp and not self._may_reorder(self.best):
            return replace(self.best.fit, reorder=False)
        return self.best.fit

    def bias(self) -> ByFold:
        """A shift for each option, under the best scaling so far."""
        belief = np.concatenate([self.best.fit.under_final(block).belief for block in self._blocks])
        # The last row leaves out no fold.
        is_included = self._folds != np.arange(FOLDS + 1)[:, None]
        biases = fit_biases(belief, self._truth.reshape(belief.shape), is_included)
        return ByFold(biases[-1], biases[:-1])

    def _may_reorder(self, trial: _Trial) -> bool:
        return not trial.right_gained.any() or self._shows(trial.right_gained, _STANDARD_ERRORS_TO_REORDER)

    def _is_sure(self, trial: _Trial) -> bool:
        is_less_accurate = self._shows(-trial.right_gained, _STANDARD_ERRORS_TO_REORDER)
        return self._shows(self._simplest.belief_loss - trial.belief_loss, _SURE) and not is_less_accurate

    def _shows(self, gains: Floats, standard_errors: float) -> bool:
        """Whether their sum is above zero, with the gains of one item counted as dependent."""
        total = gains.sum()
        deviations = np.bincount(self._items, gains - total / len(gains))
        return len(deviations) > 1 and bool(total > standard_errors * np.sqrt(deviations @ deviations))

    def _run(self, uses: Uses) -> _Trial:
        by_block = [self.terms.held_out(block, uses) for block in self._blocks]
        cells = np.concatenate([terms.reshape(len(terms), -1) for terms in by_block], axis=1)
        prior = uses.prior()
        names = uses.names()
        known = dict(zip(names, prior.centre, strict=True)) | self._last_weights
        start = np.array([known[name] for name in names])
        weights = ByFold(*cross_fit(Design(cells, self._truth, self._widths), self._folds, FOLDS, prior, start))
        self._last_weights = dict(zip(names, weights.final, strict=True))
        fit = CrossFit(self._evidence, self.terms, uses, weights, self._reorder)

        belief_losses = []
        served_loss = 0.0
        right_gained = []
        for block, terms in zip(self._blocks, by_block, strict=True):
            calibrated = fit.under_own_fold(block, terms)
            belief_loss = log_loss(calibrated.belief, block.truth)
            belief_losses.append(belief_loss)
            served_loss += (belief_loss if self._reorder else log_loss(calibrated.probabilities, block.truth)).sum()
            right_gained.append((calibrated.top == block.gold).astype(np.float64) - (block.top == block.gold))
        return _Trial(fit, np.concatenate(belief_losses), served_loss, np.concatenate(right_gained))


def _like_traffic(evidence: Evidence) -> Bools:
    """A part of the answers in which the light ones are thinned out.

    People see mostly doubtful answers. A scaling that was fitted on those as they come would rank sure ones badly.
    """
    running = np.floor(np.cumsum(np.minimum(shares_of(evidence), 1)) + 0.5)
    is_kept: Bools = np.diff(running, prepend=0) > 0
    return is_kept
