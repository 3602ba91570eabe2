"""Detect the language of states, with py3langid's model. One whose sentences disagree has none."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from calibrant.wire.language import UNDETERMINED
from calibrant.wire.sentences import telling_sentences

# Among all languages, short texts scatter. So any other must beat these by a margin, in log-likelihood.
_COMMON = (
    "ar", "cs", "de", "el", "en", "es", "fa", "fr", "he", "hi", "id", "it",
    "ja", "ko", "nl", "pl", "pt", "ru", "sv", "th", "tr", "uk", "vi", "zh",
)  # fmt: skip
_MARGIN_FOR_OTHERS = 8.0
# A sentence that prefers another language by this much is clearly written in it.
_MARGIN_FOR_DISSENT = 10.0
# The model's name for text in no language.
_NO_LANGUAGE = "zxx"
# The model's features are runs of up to this many bytes. None holds the separator, which UTF-8 never has.
_LONGEST_FEATURE = 6
_SEPARATOR = b"\xff"
# Weights are kept as one byte each, so that more of them stay in the processor's cache.
_WEIGHT_STEP = 0.05


def detect(states: Sequence[Any]) -> list[str]:
    """Many together take far less time than each alone."""
    by_state = list(map(telling_sentences, states))
    model = detector()
    scores = model.scores([sentence for sentences in by_state for sentence in sentences])
    best = scores.argmax(axis=1).tolist()
    is_known = (scores != model.priors).any(axis=1).tolist()
    found = []
    for start, end in pairwise(accumulate(map(len, by_state), initial=0)):
        if not any(is_known[start:end]):
            found.append(UNDETERMINED)
        elif len(set(best[start:end])) == 1:
            found.append(model.tags[best[start]])
        else:
            found.append(_settled(model, scores[start:end]))
    return found


def _settled(model: "_Model", scores: NDArray[np.float32]) -> str:
    """The likeliest language of sentences that differ, unless one of them is clearly in another."""
    priors_counted_again = (len(scores) - 1) * model.priors
    winner = int((scores.sum(axis=0) - priors_counted_again).argmax())
    in_a_language = scores.argmax(axis=1) != model.tags.index(UNDETERMINED)
    dissent = (scores.max(axis=1) - scores[:, winner])[in_a_language].max()
    return model.tags[winner] if dissent < _MARGIN_FOR_DISSENT else UNDETERMINED


class _Model:
    """Naive Bayes over runs of bytes. The library walks each text byte by byte; this walks all of them as one array."""

    def __init__(self, source: LanguageIdentifier) -> None:
        # Three-letter tags are mostly dialects, which only draw texts away from their language.
        kept = [at for at, tag in enumerate(source.nb_classes) if len(tag) == 2 or tag == _NO_LANGUAGE]
        tags = [source.nb_classes[at] for at in kept]
        self.tags = [UNDETERMINED if tag == _NO_LANGUAGE else tag for tag in tags]
        handicaps = np.where(np.isin(tags, _COMMON), 0, _MARGIN_FOR_OTHERS)
        self.priors = (source.nb_pc[kept] - handicaps).astype(np.float32)
        self._weights = np.empty((len(source.nb_ptc), len(kept)), np.uint8)
        lowest = float(source.nb_ptc.min())
        for column, at in enumerate(kept):
            self._weights[:, column] = np.rint((source.nb_ptc[:, at].astype(np.float32) - lowest) / _WEIGHT_STEP)
        self._moves = np.asarray(source.tk_nextmove)
        self._first_move = np.asarray(source.tk_row, np.int32) * 256
        self._feature = np.asarray(source.tk_output, np.int32)

    def scores(self, sentences: list[str]) -> NDArray[np.float32]:
        """(sentences, languages): log-posteriors, up to a constant for each sentence."""
        encoded = [_encoded(sentence) + _SEPARATOR for sentence in sentences]
        features = self._features_at(b"".join(encoded))
        # Each sentence has a range of numbers to itself, so that one sort counts the features of all.
        feature_count = len(self._weights)
        offsets = np.arange(0, (len(encoded) + 1) * feature_count, feature_count)
        numbers = (offsets[:-1].repeat(list(map(len, encoded))) + features)[features >= 0]
        numbers.sort()
        # The model weighs a feature by log(1 + its count), of which each occurrence brings its own part.
        earlier_occurrences = np.arange(len(numbers)) - numbers.searchsorted(numbers)
        emphasis = np.log1p(1 / (earlier_occurrences + 1), dtype=np.float32) * np.float32(_WEIGHT_STEP)
        weights = self._weights.take(numbers % feature_count, axis=0)
        scores = np.empty((len(encoded), len(self.tags)), np.float32)
        for at, (start, end) in enumerate(pairwise(numbers.searchsorted(offsets).tolist())):
            scores[at] = emphasis[start:end].dot(weights[start:end].astype(np.float32))
        scores += self.priors
        return scores

    def _features_at(self, text: bytes) -> NDArray[np.int32]:
        """The feature that ends at each byte, or -1. The automaton's state depends on the last few bytes alone."""
        padded = np.frombuffer(_SEPARATOR * (_LONGEST_FEATURE - 1) + text, np.uint8).astype(np.int32)
        states = np.zeros(len(text), np.int32)
        for step in range(_LONGEST_FEATURE):
            states = self._moves.take(self._first_move.take(states) + padded[step : step + len(text)])
        return self._feature.take(states)


def _encoded(sentence: str) -> bytes:
    """As the model was trained."""
    cased = sentence.lower() if sentence.isupper() else sentence
    return unicodedata.normalize("NFC", cased).replace("\xa0", " ").encode(errors="replace")


@cache
def detector() -> _Model:
    return _Model(LanguageIdentifier.from_model_file(MODEL_FILE))
