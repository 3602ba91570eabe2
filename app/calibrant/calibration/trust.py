"""Predict how far an answer is from the truth."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from calibrant.calibration.file import ProbeSpec
from calibrant.stats.arrays import Floats
from calibrant.stats.probes import basic_features
from calibrant.wire.language import texts
from calibrant.wire.questions import Question
from calibrant.wire.served import Trust

# An answer is decision-grade when its total variation distance to the truth is at most this.
DECISION_GRADE = 0.16
_LONGEST_TEXT = 2000

Layer = Sequence[float] | NDArray[np.floating]


class Embedding(NamedTuple):
    """A text's vector, and the name of the model that made it."""

    source: str
    vector: Floats


class Embedder(Protocol):
    @property
    def name(self) -> str: ...

    def embed(self, texts: list[str]) -> Floats: ...


def embed_all(embedder: Embedder, texts: Mapping[str, str]) -> dict[str, Embedding]:
    vectors = embedder.embed(list(texts.values()))
    return {name: Embedding(embedder.name, vector) for name, vector in zip(texts, vectors, strict=True)}


class Probe:
    def __init__(self, spec: ProbeSpec) -> None:
        self.spec = spec
        self._basic, self._rich = np.array(spec.basic), np.array(spec.rich)
        self._edges = sorted(spec.edges.items(), key=lambda pair: pair[1])

    def extra(self, embedding: Embedding | None, activations: Mapping[str, Layer]) -> float | None:
        """What the richer features add to the prediction; None when they are not at hand."""
        if self.spec.features == "basic":
            return 0.0
        values: Layer | None = activations.get(self.spec.source or "")
        if self.spec.features == "text":
            values = embedding.vector if embedding and embedding.source == self.spec.source else None
        return None if values is None or len(values) != len(self._rich) else float(self._rich @ np.asarray(values))

    def predict(self, probabilities: Floats, state_length: Floats | float, extra: Floats | float) -> Floats:
        """The expected total variation distance of answers (…, k)."""
        linear = self._basic @ basic_features(probabilities, state_length) + self.spec.intercept + extra
        predicted: Floats = np.minimum(np.maximum(linear, 0.0), 1.0)
        return predicted

    def bucket(self, expected_error: float) -> Trust:
        for name, edge in self._edges:
            if expected_error <= edge:
                return name
        return "low"


def first_usable(
    probes: Sequence[Probe], embedding: Embedding | None, activations: Mapping[str, Layer]
) -> tuple[Probe, float] | None:
    for probe in probes:
        if (extra := probe.extra(embedding, activations)) is not None:
            return probe, extra
    return None


def text_for(state: Any, question: Question) -> str:
    """What the text model reads."""
    parts = [*texts(state), *texts(question.asked.get("instructions"))]
    return "\n".join(part[:_LONGEST_TEXT] for part in parts).encode(errors="replace").decode()
