"""Language tags, and detection from a state's text."""

import re
from functools import cache, lru_cache
from typing import Any

import numpy as np
from py3langid.langid import MODEL_FILE, RAW_FLOOR, LanguageIdentifier

from calibrant.wire.strings import texts

UNDETERMINED = "und"
# Among all of py3langid's languages, short texts scatter; among too few, other languages are forced into them.
COMMON = (
    "ar", "cs", "de", "el", "en", "es", "fa", "fr", "he", "hi", "id", "it",
    "ja", "ko", "nl", "pl", "pt", "ru", "sv", "th", "tr", "uk", "vi", "zh",
)  # fmt: skip
# The characters that are classified, from the first letter on. More would cost every decision time.
_PREFIX = 128
# Bounds on the work that a huge state or tag can cause.
_MOST_OF_EACH_TEXT = 4 * _PREFIX
_FIRST_LETTER_WITHIN = 4096
_TOO_LONG_FOR_TAG = 64
_TAG = re.compile(r"[a-z]{2,16}(-[a-z0-9]{1,8}){0,4}")
_LETTER = re.compile(r"[^\W\d_]")


def normal_tag(value: object) -> str | None:
    """`de_DE` gives `de-de`; what is no tag gives None."""
    if not isinstance(value, str) or len(value) >= _TOO_LONG_FOR_TAG:
        return None
    return _normal_tag(value)


@lru_cache(maxsize=256)
def _normal_tag(value: str) -> str | None:
    tag = value.strip().lower().replace("_", "-")
    return tag if _TAG.fullmatch(tag) else None


def fallbacks(tag: str) -> list[str]:
    """`zh-hant-tw`, then `zh-hant`, then `zh`."""
    parts = tag.split("-")
    return ["-".join(parts[:length]) for length in range(len(parts), 0, -1)]


def detect(state: Any) -> str:
    """The language of a state. In a structured one the longest text speaks first: the rest is mostly ids."""
    if not isinstance(state, str):
        longest_first = sorted(texts(state), key=len, reverse=True)
        state = " ".join(text[:_MOST_OF_EACH_TEXT] for text in longest_first)
    letter = _LETTER.search(state, 0, _FIRST_LETTER_WITHIN)
    if not letter:
        return UNDETERMINED
    start = letter.start()
    language, score = identifier().classify(state[start : start + _PREFIX])
    return str(language) if score > RAW_FLOOR else UNDETERMINED


@cache
def identifier() -> LanguageIdentifier:
    """The detector, rebuilt so that the weights of other languages are freed."""
    full = LanguageIdentifier.from_model_file(MODEL_FILE)
    full.set_languages(COMMON)
    weights = np.ascontiguousarray(full.nb_ptc, dtype=np.float32)
    return LanguageIdentifier(
        weights, full.nb_pc, full.nb_classes, full.tk_nextmove, full.tk_output, tk_row=full.tk_row
    )
