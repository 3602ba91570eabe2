"""Find texts that are near copies of each other, by one-permutation MinHash (Li, Owen and Zhang, 2012)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csgraph

from calibrant.stats.arrays import Floats, Ints, first_of_each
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
# More near copies than this are a form that many tickets use, and will come again.
MOST_COPIES = 20
# A phrase that more of the first texts have is a greeting, a footer or a topic, and neither joins texts nor parts them.
_TEXTS_FOR_COMMON = 2000


class _Pairs(NamedTuple):
    """Positions of texts, and the share of their rare phrases that each two have in common."""

    first: Ints
    second: Ints
    likeness: Floats


def join_near_copies(texts: Sequence[str], items: Ints, answers: NDArray[np.floating]) -> Ints:
    """The `items` (n,) of the texts, with those that hold near copies under the lowest of their codes.

    `answers` (n, k) are the model's probabilities.
    """
    names, codes = np.unique(items, return_inverse=True)
    pairs = _near_pairs(_sketches(texts), codes)
    loosest = _ALIKE[0] if _is_full_of_copies(pairs, answers) else _SURELY_ALIKE
    joined = names
    # A family at a looser likeness holds whole ones of the stricter.
    for least in reversed(_ALIKE):
        is_near = pairs.likeness >= max(least, loosest)
        ends = codes[pairs.first[is_near]], codes[pairs.second[is_near]]
        links = coo_array((np.ones(is_near.sum()), ends), shape=(len(names), len(names)))
        _, family = csgraph.connected_components(links.tocsr(), directed=False)
        _, lowest, sizes = np.unique(family, return_index=True, return_counts=True)
        joined = np.where(sizes[family] <= MOST_COPIES, names[lowest[family]], joined)
    return joined.take(codes)


def _is_full_of_copies(pairs: _Pairs, answers: NDArray[np.floating]) -> bool:
    has_likeness = np.zeros(len(answers), np.bool_)
    has_likeness[pairs.first] = has_likeness[pairs.second] = True
    distances = np.abs(answers[pairs.first] - answers[pairs.second]).sum(axis=1) / 2
    are_twins = distances < _SAME_ANSWER_WITHIN
    has_twin = np.zeros(len(answers), np.bool_)
    has_twin[pairs.first[are_twins]] = has_twin[pairs.second[are_twins]] = True
    is_unsure = answers.max(axis=1) < _UNSURE_BELOW
    return bool(has_likeness.mean() > _NEARLY_ALL or has_twin[is_unsure].sum() > _MANY_TWINS * is_unsure.sum())


def _sketches(texts: Sequence[str]) -> Hashes:
    """(n, ranges)."""
    common = _common_phrases(texts[:_TEXTS_FOR_COMMON])
    sketches = np.full((len(texts), _RANGES), _EMPTY, np.uint32)
    for start in range(0, len(texts), TEXTS_AT_ONCE):
        bags = bags_of(texts[start : start + TEXTS_AT_ONCE])
        _, is_common = look_up(common, bags.phrase)
        phrases = bags.phrase[~is_common]
        cells = (start + bags.owner[~is_common]) * _RANGES + (phrases >> (32 - _RANGE_BITS))
        is_least = np.diff(cells, prepend=-1) != 0
        sketches.flat[cells[is_least]] = phrases[is_least]
    return sketches


def _common_phrases(texts: Sequence[str]) -> Hashes:
    phrases, counts = np.unique(bags_of(texts).phrase, return_counts=True)
    is_common = counts > MOST_COPIES
    return np.concatenate([[_EMPTY], phrases[is_common]]).astype(np.uint32)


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
    once = first_of_each(pairs.first * len(sketches) + pairs.second)
    return _Pairs._make(column[once] for column in pairs)
