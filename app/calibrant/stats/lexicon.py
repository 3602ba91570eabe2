"""What the phrases of a text add to the logit of each option."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calibrant.stats.arrays import Bools, Floats, Ints
from calibrant.stats.phrases import TEXTS_AT_ONCE, Bags, Hashes, bags_of


class TextLogits(NamedTuple):
    """`logits` (n, k), and which texts (n,) are more than no text at all."""

    logits: Floats
    is_understood: Bools


@dataclass(frozen=True, slots=True, eq=False)
class Lexicon:
    """Rising `phrases` (f,), each with its `rarity` (f,) and its `weights` (f, k) in steps of `scale`.

    A text's logits are the sum of its phrases' weights, over the Euclidean length of their rarities. Both are sums of
    whole numbers, so they do not depend on how many texts share the call. If it `needs_known_phrase`, as every text
    that it was fitted on had several, a text with none is as good as blank.
    """

    phrases: Hashes
    rarity: NDArray[np.uint8]
    weights: NDArray[np.int8]
    scale: float
    needs_known_phrase: bool

    def weigh(self, bags: Bags) -> TextLogits:
        places, is_known = look_up(self.phrases, bags.phrase)
        places = places[is_known]
        counts = np.bincount(bags.owner[is_known], minlength=bags.texts)
        has_any = counts > 0
        starts = (counts.cumsum() - counts)[has_any]
        sums = np.add.reduceat(self.weights.take(places, axis=0), starts, dtype=np.int32)
        squared_lengths = np.add.reduceat(np.square(self.rarity[places], dtype=np.int32), starts)
        logits = np.zeros((bags.texts, self.weights.shape[1]))
        logits[has_any] = sums * (self.scale / np.sqrt(squared_lengths))[:, None]
        has_words = np.bincount(bags.owner, minlength=bags.texts) > 0
        return TextLogits(logits, has_any if self.needs_known_phrase else has_words)

    def read(self, texts: Sequence[str]) -> TextLogits:
        """As `weigh`, for any number of texts in bounded memory."""
        starts = range(0, len(texts), TEXTS_AT_ONCE)
        parts = [self.weigh(bags_of(texts[start : start + TEXTS_AT_ONCE])) for start in starts]
        return TextLogits._make(map(np.concatenate, zip(*parts, strict=True)))


def look_up(rising: Hashes, wanted: Hashes) -> tuple[Ints, Bools]:
    """Where each of the wanted hashes (n,) stands among the rising ones, and whether it is there at all."""
    places = rising.searchsorted(wanted)
    return places, rising.take(places, mode="clip") == wanted
