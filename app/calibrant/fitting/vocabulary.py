"""Choose the phrases that a group may learn from, and turn texts into their features."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from calibrant.stats.arrays import Ints, dense
from calibrant.stats.kernel import Sparse
from calibrant.stats.lexicon import look_up
from calibrant.stats.phrases import TEXTS_AT_ONCE, Hashes, bags_of

# A phrase that is seen in fewer items than this leaves no trace in the file.
FEWEST_ITEMS = 3
# A rarity is the log of the items for each one that has the phrase, in these steps.
_RARITY_STEPS = 16
_UNIT_SHIFT = np.uint64(32)


class Vocabulary(NamedTuple):
    """Rising `phrases` (f,), with the `items` (f,) that have each, and its `rarity` (f,)."""

    phrases: Hashes
    items: Ints
    rarity: NDArray[np.uint8]

    def without_any_one_item(self) -> "Vocabulary":
        """The phrases that would be there whichever item were left out. A held-out answer may use no others."""
        stays = self.items > FEWEST_ITEMS
        return Vocabulary(self.phrases[stays], self.items[stays], self.rarity[stays])

    def features(self, texts: Sequence[str]) -> Sparse:
        """(n, f): the rarity of each phrase that a text has, scaled to a length of one."""
        starts = range(0, len(texts), TEXTS_AT_ONCE)
        parts = [self._features(texts[start : start + TEXTS_AT_ONCE]) for start in starts]
        features: Sparse = vstack(parts, format="csr")
        return features

    def _features(self, texts: Sequence[str]) -> Sparse:
        bags = bags_of(texts)
        places, is_known = look_up(self.phrases, bags.phrase)
        rows = bags.owner[is_known].astype(np.int32)
        columns = places[is_known].astype(np.int32)
        rarity = self.rarity[columns].astype(np.float64)
        lengths = np.sqrt(np.bincount(rows, rarity**2))
        values = (rarity / lengths[rows]).astype(np.float32)
        return csr_array((values, (rows, columns)), shape=(len(texts), len(self.phrases)))


def vocabulary_of(texts: Sequence[str], items: Ints, most: int) -> Vocabulary:
    """Up to the `most` phrases that the most `items` (n,) have."""
    codes = dense(items)
    part_of = codes // TEXTS_AT_ONCE
    phrases = np.empty(0, np.uint32)
    counts = np.empty(0, np.int64)
    for part in range(part_of.max() + 1):
        at = np.flatnonzero(part_of == part)
        bags = bags_of([texts[each] for each in at.tolist()])
        pairs = np.sort(codes[at][bags.owner].astype(np.uint64) << _UNIT_SHIFT | bags.phrase)
        once_an_item = pairs[np.diff(pairs, prepend=~pairs[:1]) != 0].astype(np.uint32)
        phrases, counts = _added(phrases, counts, once_an_item)

    rarity = np.round(_RARITY_STEPS * np.log((codes.max() + 2) / (counts + 0.5)))
    usable = np.flatnonzero((counts >= FEWEST_ITEMS) & (rarity > 0))
    kept = np.sort(usable[np.argsort(-counts[usable], kind="stable")[:most]])
    return Vocabulary(phrases[kept], counts[kept], rarity[kept].astype(np.uint8))


def _added(phrases: Hashes, counts: Ints, seen: Hashes) -> tuple[Hashes, Ints]:
    """The rising phrases and their counts, with one more for each that was `seen`."""
    new_phrases, new_counts = np.unique(seen, return_counts=True)
    both = np.concatenate([phrases, new_phrases])
    order = np.argsort(both, kind="stable")
    starts = np.flatnonzero(np.diff(both[order].astype(np.int64), prepend=-1))
    return both[order[starts]], np.add.reduceat(np.concatenate([counts, new_counts])[order], starts)
