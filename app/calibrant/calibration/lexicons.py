"""A lexicon as a calibration file holds it."""

import zlib
from base64 import b64decode, b64encode

import numpy as np

from calibrant.stats.lexicon import Lexicon

# Far past any that a fit writes, and small enough that no file can exhaust a worker's memory.
MOST_BYTES = 8_000_000
_HASH = np.dtype("<u4")


def packed(lexicon: Lexicon) -> str:
    """Its phrases, rarities and weights end to end, deflated, in Base64."""
    content = lexicon.phrases.astype(_HASH).tobytes() + lexicon.rarity.tobytes() + lexicon.weights.tobytes()
    return b64encode(zlib.compress(content)).decode()


def unpacked(table: str, phrases: int, options: int, scale: float, *, needs_known_phrase: bool) -> Lexicon:
    """Raises ValueError."""
    rarities_at = phrases * _HASH.itemsize
    weights_at = rarities_at + phrases
    size = weights_at + phrases * options
    try:
        content = zlib.decompressobj().decompress(b64decode(table, validate=True), min(size, MOST_BYTES) + 1)
    except (ValueError, zlib.error):
        content = b""
    if len(content) == size:
        lexicon = Lexicon(
            phrases=np.frombuffer(content, _HASH, phrases).astype(np.uint32),
            rarity=np.frombuffer(content, np.uint8, phrases, rarities_at),
            weights=np.frombuffer(content, np.int8, offset=weights_at).reshape(phrases, options),
            scale=scale,
            needs_known_phrase=needs_known_phrase,
        )
        if lexicon.rarity.all() and (lexicon.phrases[1:] > lexicon.phrases[:-1]).all():
            return lexicon
    raise ValueError("the table of phrases is damaged; copy the file again, or fit it again")
