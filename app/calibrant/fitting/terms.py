"""Every term that a group's scaling may use. Those that are learnt from labels are held out from each answer."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from calibrant.evidence.columns import Block, Evidence
from calibrant.fitting.text import TextFit
from calibrant.stats.arrays import Floats, Ints, dense, normalised
from calibrant.stats.logit import Prior
from calibrant.stats.scaling import LEAD_TERMS, TEXT_TERMS, Scaling, Terms, leaning, one_hot

# The customary number: a scaling fitted on nine tenths is close to the final one.
FOLDS = 10
# A choice: a decade apart, so that the curve can bend anywhere between a rounded zero and a half.
_MORE_FLOORS = (0.003, 0.03, 0.3)
# The first floor is kept between these: above the noise of floats, and a tenth of rounding to two decimals.
_LOWEST_FLOOR = 1e-9
_HIGHEST_FLOOR = 1e-3
# Keeps the logarithm of an exact power of ten from being rounded down past it.
_LOG_ROUNDING = 1e-6
# A confusion matrix grows with the square of the options, and is stored in the file.
_MOST_CONFUSED = 255
# The model's own spread counts as this much of a label in a confusion matrix. A choice.
_SPREAD_AS_LABEL = 0.5
# Unlabelled answers count as no more than this many for each option. A choice: enough to meet its neighbours.
_UNLABELLED_FOR_EACH_OPTION = 20
# The decimals that the file keeps. The final scaling is rounded before thresholds are fitted on it.
_WEIGHT_DECIMALS = 6
_CONFUSION_DECIMALS = 7
_SMALLEST_CONFUSION = 1e-7
# The prior. Choices: the first weight leans to 1, twice as firmly as the others lean to 0, and stays positive so that
# the curve rises. The two weights of the top option may be negative, and their bound only keeps the search finite.
_FIRST_PRECISION = 2
_LOWEST_FIRST_WEIGHT = 0.01
_LOWEST_LEAD_WEIGHT = -50
_TERM_COUNTS = {"curve": len(_MORE_FLOORS), "lead": LEAD_TERMS, "confusion": 1, "bias": 1, "text": TEXT_TERMS}


class Uses(NamedTuple):
    """Which terms a scaling has beside its first floor, in the order in which they stand."""

    curve: bool = False
    lead: bool = False
    confusion: bool = False
    bias: bool = False
    text: bool = False

    def names(self) -> list[str]:
        """One for each term."""
        used = [kind for kind, is_used in self._asdict().items() if is_used]
        return ["floor", *(f"{kind} {at}" for kind in used for at in range(_TERM_COUNTS[kind]))]

    def prior(self) -> Prior:
        """Weakly towards leaving the probabilities alone, which keeps a small sample with no errors from certainty."""
        names = self.names()
        centre = np.zeros(len(names))
        centre[0] = 1
        precision = np.ones(len(names))
        precision[0] = _FIRST_PRECISION
        lowest = np.array([_LOWEST_LEAD_WEIGHT if name.startswith("lead") else 0.0 for name in names])
        lowest[0] = _LOWEST_FIRST_WEIGHT
        return Prior(centre, precision, lowest)


class ByFold(NamedTuple):
    """Something learnt from all answers, and stacked (folds, …), without each fold."""

    final: Floats
    without: Floats


@dataclass(frozen=True)
class GroupTerms:
    """`folds` (n,) and the text's held-out terms follow the order of the group's evidence, as a block's `at` does."""

    folds: Ints
    floor: float
    confusion: ByFold | None = None
    bias: ByFold | None = None
    text: TextFit | None = None

    def held_out(self, block: Block, uses: Uses) -> Floats:
        """(terms, n, k)."""
        probabilities = normalised(block.raw)
        folds = self.folds[block.at]
        parts = [self._of_probabilities(uses)(probabilities, one_hot(block.top, block.width))]
        if uses.confusion and self.confusion:
            leant = leaning(probabilities)
            confused = np.empty_like(leant)
            for fold, matrix in enumerate(self.confusion.without):
                is_own = folds == fold
                confused[is_own] = leant[is_own] @ matrix
            parts.append(np.log(confused)[None])
        if uses.bias and self.bias:
            parts.append(self.bias.without[folds][None])
        if uses.text and self.text:
            parts.append(self.text.held_out[block.at].swapaxes(0, 1).astype(np.float64))
        return np.concatenate(parts)

    def scaling(self, uses: Uses, weights: Floats, *, reorder: bool) -> Scaling:
        """The final one, as the file will hold it."""
        terms = replace(
            self._of_probabilities(uses),
            confusion=self.confusion.final if uses.confusion and self.confusion else None,
            bias=self.bias.final.round(_WEIGHT_DECIMALS) if uses.bias and self.bias else None,
        )
        lexicon = self.text.lexicon(weights[terms.count :]) if uses.text and self.text else None
        return Scaling(terms, weights[: terms.count].round(_WEIGHT_DECIMALS), reorder, lexicon)

    def _of_probabilities(self, uses: Uses) -> Terms:
        return Terms(np.array([self.floor, *(_MORE_FLOORS if uses.curve else ())]), uses.lead)


def folds_of(evidence: Evidence) -> Ints:
    return dense(evidence.item) % FOLDS


def shares_of(evidence: Evidence) -> Floats:
    """Each answer's say, scaled so that all sum to their effective size. Even weights give 1 for each."""
    say = evidence.say
    shares: Floats = say * (say.sum() / (say @ say))
    return shares


def floor_of(blocks: list[Block]) -> float:
    """A tenth of the step to which the upstream seems to round."""
    smallest = min(block.raw[block.raw > 0].min() for block in blocks)
    step = 10 ** np.floor(np.log10(smallest) + _LOG_ROUNDING)
    return float(np.clip(step / 10, _LOWEST_FLOOR, _HIGHEST_FLOOR))


def confusion_of(evidence: Evidence, folds: Ints, unlabelled: Evidence | None) -> ByFold | None:
    """For one question, smoothed shares (k, k) of the truth by the option leant towards.

    Two options have no zeros to order, and a bias says as much.
    """
    width = len(evidence.key_at(0).question.options)
    if not 2 < width <= _MOST_CONFUSED:
        return None
    labels = shares_of(evidence)
    counts = np.zeros((FOLDS, width, width))
    for block in evidence.blocks():
        probabilities = normalised(block.raw)
        leant = leaning(probabilities)
        # The model's own spread shows which options lie close, long before labels have seen every pair.
        seen = (block.truth + probabilities * _SPREAD_AS_LABEL) * labels[block.at, None]
        for fold in range(FOLDS):
            is_own = folds[block.at] == fold
            counts[fold] += leant[is_own].T @ seen[is_own]
    total = counts.sum(axis=0)
    if unlabelled:
        total += _spread(unlabelled, width)

    def shares(counted: Floats) -> Floats:
        # Each row starts with one label, spread evenly.
        return normalised(np.maximum(counted, 0) + 1 / width)

    final = np.maximum(shares(total).round(_CONFUSION_DECIMALS), _SMALLEST_CONFUSION)
    return ByFold(final, shares(total - counts))


def _spread(unlabelled: Evidence, width: int) -> Floats:
    """Counts (k, k) as from labels. However many the answers are, they leave labels room to correct them."""
    spread = np.zeros((width, width))
    for block in unlabelled.blocks():
        probabilities = normalised(block.raw)
        spread += leaning(probabilities).T @ probabilities
    return spread * _SPREAD_AS_LABEL * min(1, _UNLABELLED_FOR_EACH_OPTION * width / len(unlabelled))
