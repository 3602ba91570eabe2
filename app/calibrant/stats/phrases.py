"""Texts as bags of hashed phrases: words, pieces of four characters, and pairs of nearby words.

Calibration files hold these hashes, so any change to them needs a new format.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from calibrant.stats.arrays import Ints

Hashes: TypeAlias = NDArray[np.uint32]

# Few enough that the arrays of long texts stay small.
TEXTS_AT_ONCE = 500
_PIECE = 4
# A pair is two words up to this many places apart, in either order, each cut to its first characters. So "payment was
# declined" meets "declining my payments".
_PAIR_REACH = 3
_STEM = 5
_SPACE = ord(" ")
# Any odd numbers would do. Arithmetic wraps at 64 bits, where an odd number has an inverse.
_BASE = 0x9E3779B97F4A7C15
_INVERSE = pow(_BASE, -1, 2**64)
_MIXER = np.uint64(0xD6E8FEB86659FD93)
_HALF = np.uint64(32)


class Bags(NamedTuple):
    """The distinct `phrase` hashes of each of so many `texts`, sorted by `owner` and then by hash."""

    owner: Ints
    phrase: Hashes
    texts: int


def bags_of(texts: Sequence[str]) -> Bags:
    """Each text is words with one space between them. All are hashed at once, as spans of one long text."""
    joined = " " + "  ".join(texts) + " "
    codes = np.frombuffer(joined.encode("utf-32-le", errors="surrogatepass"), np.uint32)
    # In the high half of a key, above its phrase.
    owner = np.repeat(np.arange(len(texts), dtype=np.uint64) << _HALF, [len(text) + 2 for text in texts])
    hashed = _SpanHashes(codes)

    # A word is taken with the spaces around it, so a word of two letters is its own piece.
    spaces = np.flatnonzero(codes == _SPACE)
    is_word = spaces[1:] - spaces[:-1] > 1
    firsts = spaces[:-1][is_word]
    lasts = spaces[1:][is_word]
    word_owner = owner[firsts]
    parts = [word_owner | hashed(firsts, lasts)]

    pieces = np.flatnonzero(owner[: 1 - _PIECE] == owner[_PIECE - 1 :])
    parts.append(owner[pieces] | hashed(pieces, pieces + _PIECE - 1))

    stems = hashed(firsts, np.minimum(lasts - 1, firsts + _STEM))
    for apart in range(1, _PAIR_REACH + 1):
        pairs = word_owner[apart:] | (stems[apart:] + stems[:-apart]) * _MIXER >> _HALF
        parts.append(pairs[word_owner[apart:] == word_owner[:-apart]])

    keys = np.concatenate(parts)
    keys.sort()
    is_new = np.ones(len(keys), np.bool_)
    is_new[1:] = keys[1:] != keys[:-1]
    keys = keys[is_new]
    return Bags((keys >> _HALF).astype(np.int64), keys.astype(np.uint32), len(texts))


class _SpanHashes:
    """A polynomial hash of 32 bits for any span of some characters, from running sums."""

    def __init__(self, codes: NDArray[np.uint32]) -> None:
        terms = codes * np.full(len(codes), _BASE, np.uint64).cumprod()
        self._through = terms.cumsum()
        self._before = self._through - terms
        self._inverse_powers = np.full(len(codes), _INVERSE, np.uint64).cumprod()

    def __call__(self, firsts: Ints, lasts: Ints) -> NDArray[np.uint64]:
        hashes = (self._through[lasts] - self._before[firsts]) * self._inverse_powers[firsts]
        hashes ^= hashes >> _HALF
        mixed: NDArray[np.uint64] = hashes * _MIXER >> _HALF
        return mixed
