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


class Sources(NamedTuple):
    """What is known about an answer beside its probabilities."""

    state_length: int
    embedding: Embedding | None
    activations: Mapping[str, Layer] | None


Prediction = tuple[float, Trust]


class Probe:
    def __init__(self, spec: ProbeSpec) -> None:
        self.spec = spec
        self.basic, self._rich = np.array(spec.basic), np.array(spec.rich)
        self._edges = sorted(spec.edges.items(), key=lambda pair: pair[1])

    def offset(self, sources: Sources) -> float | None:
        """The intercept and what the richer features add to it; None when they are not at hand."""
        spec, (_, embedding, activations) = self.spec, sources
        if spec.features == "basic":
            return spec.intercept
        values: Layer | None = (activations or {}).get(spec.source or "")
        if spec.features == "text":
            values = embedding.vector if embedding and embedding.source == spec.source else None
        if values is None or len(values) != len(self._rich):
            return None
        return spec.intercept + float(self._rich @ np.asarray(values))

    def bucket(self, expected_error: float) -> Trust:
        for name, edge in self._edges:
            if expected_error <= edge:
                return name
        return "low"


def predict(probes: Sequence[Probe], probabilities: Floats, wanted: Mapping[int, Sources]) -> dict[int, Prediction]:
    """For the wanted rows of (n, k), the expected total variation distance by the first probe that can be used."""
    found: dict[int, Prediction] = {}
    if not probes:
        return found
    rows = probabilities if len(wanted) == len(probabilities) else probabilities[list(wanted)]
    features = basic_features(rows, [each.state_length for each in wanted.values()])
    for probe in probes:
        for (at, sources), basic in zip(wanted.items(), np.vecdot(features, probe.basic).tolist(), strict=True):
            if at not in found and (offset := probe.offset(sources)) is not None:
                expected = min(max(basic + offset, 0.0), 1.0)
                found[at] = expected, probe.bucket(expected)
    return found


def text_for(state: Any, question: Question) -> str:
    """What the text model reads."""
    parts = [*texts(state), *texts(question.asked.get("instructions"))]
    return "\n".join(part[:_LONGEST_TEXT] for part in parts).encode(errors="replace").decode()
