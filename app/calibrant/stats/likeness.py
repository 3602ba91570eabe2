"""Find texts that are near copies of each other, by one-permutation MinHash (Li, Owen and Zhang, 2012)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csgraph

from calibrant.stats.arrays import Bools, Floats, Ints, first_of_each
from calibrant.stats.lexicon import look_up
from calibrant.stats.phrases import TEXTS_AT_ONCE, Hashes, bags_of

# A sketch holds a text's least hash in each of 2 ** this many ranges.
_RANGE_BITS = 6
_RANGES = 1 << _RANGE_BITS
_EMPTY = 0
# Texts are compared when their sketches agree on a band of this many ranges: 19 pairs in 20 that are barely alike.
_BAND = 2
_BAND_MIXERS = np.array([0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93], np.uint64)
# The share of their rare phrases that near copies have in common. Where one chains too many texts together, the next
# is tried. At the first, one word in four may differ, as it does between two people who ask the same thing.
_ALIKE = (0.3, 0.45, 0.6, 0.75)
# So only those from this one on are used, unless a sample is full of copies: nearly all texts have a likeness, or many
# that the model is unsure of have one that got the same answer. Natural text reaches about two thirds of each. Choices.
_SURELY_ALIKE = 0.6
_NEARLY_ALL = 0.75
_MANY_TWINS = 0.25
_UNSURE_BELOW = 0.9
_SAME_ANSWER_WITHIN = 0.1
# More near copies than this are a form that many tickets use, and will come again. A phrase that more of the first
# texts have is a greeting, a footer or a topic, and neither joins texts nor parts them.
_MOST_COPIES = 20
_TEXTS_FOR_COMMON = 2000
# But where most unsure answers have a twin, the sample is made of bursts, and those are joined up to this size. Their
# phrases are common, so only those in this share of the texts are left out. Choices.
_MOSTLY_TWINS = 0.5
_ALIKE_IN_BURST = 0.45
_MOST_IN_BURST = 1000
_BOILERPLATE_SHARE = 0.1


class _Pairs(NamedTuple):
    """Positions of texts, and the share of their rare phrases that each two have in common."""

    first: Ints
    second: Ints
    likeness: Floats

    def only(self, wanted: Bools | Ints) -> "_Pairs":
        return _Pairs._make(column[wanted] for column in self)

    def twins(self, answers: NDArray[np.floating]) -> "_Pairs":
        distances = np.abs(answers[self.first] - answers[self.second]).sum(axis=1) / 2
        return self.only(distances < _SAME_ANSWER_WITHIN)

    def share_of(self, among: Bools) -> float:
        """Of these texts, the share that is in any pair."""
        is_paired = np.zeros(len(among), np.bool_)
        is_paired[self.first] = is_paired[self.second] = True
        return float((is_paired & among).sum() / max(among.sum(), 1))


def join_near_copies(texts: Sequence[str], items: Ints, answers: NDArray[np.floating]) -> Ints:
    """The `items` (n,) of the texts, with those that hold near copies under the lowest of their codes.

    `answers` (n, k) are the model's probabilities.
    """
    of_rare_phrases, of_most_phrases = _sketches(texts)
    is_unsure = answers.max(axis=1) < _UNSURE_BELOW

    pairs = _near_pairs(of_rare_phrases, items)
    nearly_all_alike = pairs.share_of(np.ones(len(texts), np.bool_)) > _NEARLY_ALL
    is_full_of_copies = nearly_all_alike or pairs.twins(answers).share_of(is_unsure) > _MANY_TWINS
    units = _families(items, pairs if is_full_of_copies else pairs.only(pairs.likeness >= _SURELY_ALIKE), _MOST_COPIES)

    pairs = _near_pairs(of_most_phrases, items)
    pairs = pairs.only(pairs.likeness >= _ALIKE_IN_BURST).twins(answers)
    return _families(units, pairs, _MOST_IN_BURST) if pairs.share_of(is_unsure) > _MOSTLY_TWINS else units


def _families(items: Ints, pairs: _Pairs, most: int) -> Ints:
    """Join the items that pairs link, at the loosest likeness that leaves a family of no more than the `most`."""
    names, codes = np.unique(items, return_inverse=True)
    joined = names
    for least in reversed(_ALIKE):
        near = pairs.only(pairs.likeness >= least)
        links = coo_array((near.likeness, (codes[near.first], codes[near.second])), shape=(len(names), len(names)))
        _, family = csgraph.connected_components(links.tocsr(), directed=False)
        _, lowest, sizes = np.unique(family, return_index=True, return_counts=True)
        joined = np.where(sizes[family] <= most, names[lowest[family]], joined)
    return joined.take(codes)


def _sketches(texts: Sequence[str]) -> Hashes:
    """(2, n, ranges): of each text's rare phrases, and of all but its boilerplate."""
    first_texts = texts[:_TEXTS_FOR_COMMON]
    seen, counts = np.unique(bags_of(first_texts).phrase, return_counts=True)
    common = np.append(np.uint32(_EMPTY), seen[counts > _MOST_COPIES])
    common_counts = np.append(0, counts[counts > _MOST_COPIES])
    most_counts = _MOST_COPIES, max(_MOST_COPIES, _BOILERPLATE_SHARE * len(first_texts))

    sketches = np.full((len(most_counts), len(texts), _RANGES), _EMPTY, np.uint32)
    for start in range(0, len(texts), TEXTS_AT_ONCE):
        bags = bags_of(texts[start : start + TEXTS_AT_ONCE])
        places, is_common = look_up(common, bags.phrase)
        texts_with_phrase = common_counts.take(places, mode="clip") * is_common
        cells = (start + bags.owner) * _RANGES + (bags.phrase >> (32 - _RANGE_BITS))
        for sketch, most in zip(sketches, most_counts, strict=True):
            kept = np.flatnonzero(texts_with_phrase <= most)
            least = kept[np.diff(cells[kept], prepend=-1) != 0]
            sketch.flat[cells[least]] = bags.phrase[least]
    return sketches


def _near_pairs(sketches: Hashes, items: Ints) -> _Pairs:
    """Of different items. Within each band, a text is compared with the one before it that agrees there."""
    found = []
    for start in range(0, _RANGES - _BAND + 1, _BAND):
        keys = sketches[:, start : start + _BAND] @ _BAND_MIXERS
        order = np.argsort(keys, kind="stable")
        rising = keys[order]
        agrees = np.flatnonzero((rising[1:] == rising[:-1]) & (rising[1:] != _EMPTY))
        first = order[agrees]
        second = order[agrees + 1]
        in_either = (sketches[first] | sketches[second]) != _EMPTY
        in_both = in_either & (sketches[first] == sketches[second])
        likeness = in_both.sum(axis=1) / in_either.sum(axis=1)
        is_near = (likeness >= _ALIKE[0]) & (items[first] != items[second])
        found.append(_Pairs(first[is_near], second[is_near], likeness[is_near]))
    pairs = _Pairs._make(map(np.concatenate, zip(*found, strict=True)))
    return pairs.only(first_of_each(pairs.first * len(sketches) + pairs.second))
