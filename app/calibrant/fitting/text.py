"""Learn from the words of a question's states: two ridge regressions, each a further term of the scaling.

One predicts the truth, and the other the truth less the model's probabilities, which is where the model goes wrong.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calibrant.evidence.columns import Evidence
from calibrant.fitting.background import Background
from calibrant.fitting.vocabulary import Vocabulary, vocabulary_of
from calibrant.stats.arrays import Floats, Ints, dense, normalised, positions_by
from calibrant.stats.kernel import KernelRidge, Singles
from calibrant.stats.lexicon import Lexicon
from calibrant.stats.likeness import join_near_copies
from calibrant.stats.scaling import TEXT_TERMS
from calibrant.wire.prose import words_of
from calibrant.wire.questions import Question

# A choice: a text like no other is fitted two thirds of the way to its label.
_PENALTY = 0.5
# An unlabelled answer teaches the model's own view of its words, as this much of a label. It helps while labels are
# few, so such answers only fill the examples up to this number.
_UNLABELLED_AS_LABEL = 0.25
_FILLED_UP_TO = 3500
# The work grows with the cube of the examples, so more are dealt into shards whose fits are averaged (Zhang, Duchi and
# Wainwright, 2015). Past the last shard, answers are only predicted.
_MOST_IN_SHARD = 6000
_MOST_CHARACTERS_IN_SHARD = 3_500_000
_MOST_SHARDS = 8
# Bounds on the file: the phrases, and their weights of a byte each.
_MOST_PHRASES = 40_000
_MOST_WEIGHTS = 3_000_000
_LARGEST_WEIGHT = 127
# Brings predictions between 0 and 1 to the size of the other terms, which share a prior.
_TERM_SCALE = 4
_PREDICTED_AT_ONCE = 5000
# Where some tickets have fewer known phrases than this, one with none is ordinary traffic too. A choice: about a word.
_SEVERAL_PHRASES = 5


@dataclass(frozen=True)
class TextFit:
    """`weights` (f, terms, k) are from all examples, and the rest is of the counted answers.

    Their `held_out` terms (n, terms, k) are from fits that saw neither their item nor any near copy. Those share one of
    the `units` (n,). `fewest_known` is the least number of known phrases that any answer had.
    """

    vocabulary: Vocabulary
    weights: Singles
    held_out: Singles
    units: Ints
    fewest_known: int

    def lexicon(self, term_weights: Floats) -> Lexicon:
        """Both regressions as one, given the weight (terms,) that the scaling has for each."""
        vocabulary = self.vocabulary
        weights = (self.weights * term_weights[:, None]).sum(axis=1) * vocabulary.rarity[:, None]
        scale = float(np.float32(np.abs(weights).max() / _LARGEST_WEIGHT)) or 1.0
        return Lexicon(
            phrases=vocabulary.phrases,
            rarity=vocabulary.rarity,
            weights=np.round(weights / scale).astype(np.int8),
            scale=scale,
            needs_known_phrase=self.fewest_known >= _SEVERAL_PHRASES,
        )


class _Examples(NamedTuple):
    """`targets` are (n, terms × k), and `worth` (n,) is 1 for a label."""

    texts: list[str]
    items: Ints
    targets: Singles
    worth: Floats

    def take(self, at: Ints) -> "_Examples":
        return _Examples([self.texts[each] for each in at.tolist()], self.items[at], self.targets[at], self.worth[at])


class _Sums(NamedTuple):
    """Over the shards: the `weights` (f, t) to serve, and those of the smaller vocabulary that held-out answers use.

    An example's `correction` (n, t) turns its own shard's prediction into the one that did not see it.
    """

    weights: Singles
    smaller_weights: Singles
    correction: Singles


def learn_text(evidence: Evidence, background: Background) -> TextFit | None:
    """`evidence` is of one question, and every answer has words. None if no phrase is common enough."""
    question = evidence.key_at(0).question
    width = len(question.options)
    examples = _joined(list(_examples(evidence, background)))
    truth, residual = np.hsplit(examples.targets, TEXT_TERMS)
    units = join_near_copies(examples.texts, examples.items, truth - residual)
    examples = examples._replace(items=dense(units))
    shards = _shards(examples)[:_MOST_SHARDS]
    teachers = examples.take(np.concatenate(shards))
    vocabulary = vocabulary_of(teachers.texts, teachers.items, min(_MOST_PHRASES, _MOST_WEIGHTS // width))
    smaller = vocabulary.without_any_one_item()
    if not len(smaller.phrases):
        return None

    sums = _fit_shards(examples, shards, _names(question), vocabulary)
    held_out = sums.correction[: len(evidence)]
    known_counts = []
    for start in range(0, len(evidence), _PREDICTED_AT_ONCE):
        part = slice(start, min(start + _PREDICTED_AT_ONCE, len(evidence)))
        features = smaller.features(examples.texts[part])
        held_out[part] += features @ sums.smaller_weights
        known_counts.append(np.diff(features.indptr))
    averaging = np.float32(_TERM_SCALE / len(shards))
    return TextFit(
        vocabulary=vocabulary,
        weights=(sums.weights * averaging).reshape(-1, TEXT_TERMS, width),
        held_out=(held_out * averaging).reshape(-1, TEXT_TERMS, width),
        units=units[: len(evidence)],
        fewest_known=int(np.concatenate(known_counts).min()),
    )


def _fit_shards(examples: _Examples, shards: list[Ints], names: _Examples, vocabulary: Vocabulary) -> _Sums:
    smaller = vocabulary.without_any_one_item()
    mean_target = examples.targets.mean(axis=0)
    weights = np.zeros((len(vocabulary.phrases), len(mean_target)), np.float32)
    smaller_weights = np.zeros((len(smaller.phrases), len(mean_target)), np.float32)
    correction = np.zeros_like(examples.targets)
    for at in shards:
        own = _joined([examples.take(at), names])
        targets = own.targets - mean_target
        penalties = _penalties(own)
        weights += KernelRidge(vocabulary.features(own.texts), targets, penalties).weights()
        features = smaller.features(own.texts)
        ridge = KernelRidge(features, targets, penalties)
        own_weights = ridge.weights()
        smaller_weights += own_weights
        correction[at] = (ridge.held_out(own.items) - features @ own_weights)[: len(at)]
    return _Sums(weights, smaller_weights, correction)


def _examples(evidence: Evidence, background: Background) -> Iterator[_Examples]:
    """The counted answers come first."""
    yield _answers(evidence, is_labelled=True)
    room = _FILLED_UP_TO - len(evidence)
    if others := background.labelled and background.labelled.only(background.labelled.has_words):
        room -= len(others)
        yield _answers(others, is_labelled=True)
    if unlabelled := background.unlabelled and background.unlabelled.only(background.unlabelled.has_words):
        yield _answers(unlabelled.take(slice(max(room, 0))), is_labelled=False)


def _answers(evidence: Evidence, *, is_labelled: bool) -> _Examples:
    targets = np.empty((len(evidence), TEXT_TERMS * int(evidence.width.max(initial=0))), np.float32)
    for block in evidence.blocks():
        probabilities = normalised(block.raw)
        truth = block.truth if is_labelled else probabilities
        targets[block.at] = np.hstack([truth, truth - probabilities])
    worth = np.full(len(evidence), 1 if is_labelled else _UNLABELLED_AS_LABEL)
    return _Examples(evidence.texts(), evidence.item, targets, worth)


def _names(question: Question) -> _Examples:
    """Each option's own name and description are one example of it, which the rare options need most."""
    width = len(question.options)
    criteria = question.parts.criteria
    described = criteria if isinstance(criteria, dict) else {}
    count = width if question.type == "choice" else 0
    return _Examples(
        texts=[words_of([option, described.get(option)]) for option in question.options[:count]],
        items=-1 - np.arange(count),
        targets=np.eye(count, TEXT_TERMS * width, dtype=np.float32),
        worth=np.ones(count),
    )


def _joined(parts: list[_Examples]) -> _Examples:
    parts = [part for part in parts if part.texts]
    return _Examples(
        texts=[text for part in parts for text in part.texts],
        items=np.concatenate([part.items for part in parts]),
        targets=np.concatenate([part.targets for part in parts]),
        worth=np.concatenate([part.worth for part in parts]),
    )


def _shards(examples: _Examples) -> list[Ints]:
    """Their positions, in shards of even size that keep every item whole. Items must be numbered from 0."""
    count = len(examples.texts)
    characters = sum(map(len, examples.texts))
    shard_count = math.ceil(max(count / _MOST_IN_SHARD, characters / _MOST_CHARACTERS_IN_SHARD))
    sizes = np.bincount(examples.items)
    before = np.cumsum(sizes) - sizes
    return positions_by((before * shard_count // count)[examples.items])


def _penalties(examples: _Examples) -> Singles:
    """The examples of one unit count as one between them."""
    codes = dense(examples.items)
    penalties: Singles = (_PENALTY * np.bincount(codes)[codes] / examples.worth).astype(np.float32)
    return penalties
