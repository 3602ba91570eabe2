"""A decision as `decide` sees it, whatever API it came through."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from calibrant.calibration.trust import Embedding
from calibrant.promises.asks import Asks
from calibrant.wire.answers import Answer
from calibrant.wire.prose import words_of
from calibrant.wire.served import Layers


@dataclass(slots=True)
class Given:
    """One answer as the upstream gave it. If it cannot be calibrated, `answer` is None and `verbatim` holds it.

    `listed` are its options in the upstream's own order.
    """

    name: str
    answer: Answer | None
    listed: Iterable[str] = ()
    layers: Layers | None = None
    verbatim: Any = None


@dataclass(slots=True)
class Case:
    """`embeddings` are by question name."""

    model: str
    language: str
    state_length: int
    asks: Asks
    answers: list[Given]
    embeddings: Mapping[str, Embedding]
    state: Any = None
    segment: str | None = None
    _words: str | None = None

    @property
    def words(self) -> str:
        """Worked out only for a group that reads them."""
        if self._words is None:
            self._words = words_of(self.state)
        return self._words
