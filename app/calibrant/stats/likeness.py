"""Find texts that are near copies of each other, by one-permutation MinHash (Li, Owen and Zhang, 2012)."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array, csgraph

from calibrant.stats.arrays import Ints
from calibrant.stats.lexicon import look_up
from calibrant.stats.phrases import TEXTS_AT_ONCE, Hashes, bags_of

# A sketch holds a text's least hash in each of 2 ** this many ranges.
_RANGE_BITS = 6
_RANGES = 1 << _RANGE_BITS
_EMPTY = 0
# Texts are compared when their sketches agree on a band of this many ranges: 99 pairs in 100 that are near copies.
_BAND = 3
_BAND_MIXERS = np.array([0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93, 0xBF58476D1CE4E5B9], np.uint64)
# The share of their phrases that near copies have in common. A choice: one word in six may differ.
_ALIKE = 0.55
# More near copies than this are a form that many tickets use, and will come again.
MOST_COPIES = 20
# A phrase in this share of the first texts is a greeting or a footer, which neither joins texts nor parts them.
_COMMON_SHARE = 0.05
_TEXTS_FOR_COMMON = 2000


def join_near_copies(texts: Sequence[str], items: Ints) -> Ints:
    """The `items` (n,) of the texts, with those that hold near copies under the lowest of their codes."""
    names, codes = np.unique(items, return_inverse=True)
    first, second = _near_pairs(_sketches(texts))
    links = coo_array((np.ones(len(first)), (codes[first], codes[second])), shape=(len(names), len(names)))
    _, family = csgraph.connected_components(links.tocsr(), directed=False)
    _, lowest, sizes = np.unique(family, return_index=True, return_counts=True)
    joined = np.where(sizes[family] <= MOST_COPIES, names[lowest[family]], names)
    return joined.take(codes)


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
    is_common = counts > max(MOST_COPIES, _COMMON_SHARE * len(texts))
    return np.concatenate([[_EMPTY], phrases[is_common]]).astype(np.uint32)


def _near_pairs(sketches: Hashes) -> tuple[Ints, Ints]:
    """Within each band, a text is compared with the one before it that agrees there."""
    firsts = []
    seconds = []
    for start in range(0, _RANGES - _BAND + 1, _BAND):
        keys = sketches[:, start : start + _BAND] @ _BAND_MIXERS
        order = np.argsort(keys, kind="stable")
        rising = keys[order]
        agrees = np.flatnonzero((rising[1:] == rising[:-1]) & (rising[1:] != _EMPTY))
        first = order[agrees]
        second = order[agrees + 1]
        in_either = (sketches[first] | sketches[second]) != _EMPTY
        in_both = in_either & (sketches[first] == sketches[second])
        is_near = in_both.sum(axis=1) >= _ALIKE * in_either.sum(axis=1)
        firsts.append(first[is_near])
        seconds.append(second[is_near])
    return np.concatenate(firsts), np.concatenate(seconds)
