"""Predict how far an answer is from the truth."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from calibrant.calibration.file import Edges, ProbeSpec
from calibrant.stats.arrays import Floats
from calibrant.stats.probes import basic_features
from calibrant.wire.questions import Question
from calibrant.wire.served import Prediction
from calibrant.wire.strings import texts

# An answer is decision-grade when its total variation distance to the truth is at most this.
DECISION_GRADE = 0.16
_LONGEST_TEXT = 2000

Layer = Sequence[float] | NDArray[np.floating]


class Embedding(NamedTuple):
    """A text's vector, and the name of the model that made it."""

    embedder: str
    vector: Floats


class Embedder(Protocol):
    @property
    def name(self) -> str: ...

    def embed(self, texts: list[str]) -> Floats: ...


def embed_all(embedder: Embedder, texts: Mapping[str, str]) -> dict[str, Embedding]:
    vectors = embedder.embed(list(texts.values()))
    return {name: Embedding(embedder.name, vector) for name, vector in zip(texts, vectors, strict=True)}


class Clues(NamedTuple):
    """What is known about an answer beside its probabilities."""

    question: Question
    state_length: int
    embedding: Embedding | None
    layers: Mapping[str, Layer] | None


class Probe:
    """A linear predictor of an answer's error."""

    def __init__(self, spec: ProbeSpec) -> None:
        self.spec = spec
        self.basic = np.array(spec.basic)
        self._rich = np.array(spec.rich)

    def edges_for(self, question: Question) -> Edges | None:
        """None if it does not serve the question."""
        own_edges = self.spec.question_edges
        for key in question.keys.known_as:
            if key in own_edges:
                return own_edges[key]
        return self.spec.edges

    def offset(self, clues: Clues) -> float | None:
        """The intercept and what the richer features add to it; None when they are not at hand."""
        if self.spec.features == "basic":
            return self.spec.intercept
        values = self._rich_features(clues)
        if values is None or len(values) != len(self._rich):
            return None
        return self.spec.intercept + float(self._rich @ np.asarray(values))

    def _rich_features(self, clues: Clues) -> Layer | None:
        if self.spec.features == "activations":
            return clues.layers.get(self.spec.source or "") if clues.layers else None
        if clues.embedding and clues.embedding.embedder == self.spec.source:
            return clues.embedding.vector
        return None


def _prediction(linear: float, edges: Edges) -> Prediction:
    expected_error = min(max(linear, 0.0), 1.0)
    earned = [name for name, edge in edges.items() if expected_error <= edge]
    return Prediction(expected_error, min(earned, key=edges.__getitem__) if earned else "low")


def predict(probes: Sequence[Probe], probabilities: Floats, clues: Sequence[Clues]) -> list[Prediction | None]:
    """For each answer (n, k), the expected total variation distance by the first probe that can be used."""
    predictions: list[Prediction | None] = [None] * len(clues)
    if not probes:
        return predictions
    features = basic_features(probabilities, [known.state_length for known in clues])
    for probe in probes:
        basic_terms = np.vecdot(features, probe.basic).tolist()
        for at, known in enumerate(clues):
            edges = probe.edges_for(known.question)
            if predictions[at] is None and edges is not None and (offset := probe.offset(known)) is not None:
                predictions[at] = _prediction(basic_terms[at] + offset, edges)
    return predictions


def text_for(state: Any, question: Question) -> str:
    """What the text model reads."""
    parts = [*texts(state), *texts(question.asked.get("instructions"))]
    return "\n".join(part[:_LONGEST_TEXT] for part in parts).encode(errors="replace").decode()
