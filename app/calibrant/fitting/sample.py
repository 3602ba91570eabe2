"""Labelled answers in columns, compact enough for millions."""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from calibrant.calibration.trust import text_for
from calibrant.stats.arrays import Bools, Floats, Ints, normalised, positions_by
from calibrant.stats.metrics import Losses
from calibrant.stats.scaling import Scaling, Temperature, one_hot
from calibrant.wire.labelled import LabelledAnswer
from calibrant.wire.questions import Question
from calibrant.wire.served import Served

_BLOCK_CELLS = 250_000
_COLUMNS = (
    *("question", "model", "language", "item", "row", "top", "gold", "random", "state_length"),
    *("calibration", "raw_at", "dist_at", "detail_at"),
)
_ABSENT = -1


class Detail(NamedTuple):
    """What only some answers carry."""

    loss: float | None = None
    sources: dict[str, int] | None = None
    text: str | None = None
    activations: dict[str, NDArray[np.float32]] | None = None
    served: Served | None = None


class Outputs(NamedTuple):
    probabilities: Floats
    belief: Floats
    top: Ints


@dataclass(frozen=True)
class Block:
    """Answers of one shape. `at` (n,) are their positions in the sample; `raw` (n, k) is as the upstream gave it."""

    sample: "Sample"
    at: Ints
    width: int
    levels: int

    @cached_property
    def raw(self) -> Floats:
        return self._cells(self.sample.table["raw_at"][self.at])

    @cached_property
    def top(self) -> Ints:
        return self.sample.top[self.at]

    @cached_property
    def gold(self) -> Ints:
        return self.sample.gold[self.at]

    @cached_property
    def soft(self) -> Bools:
        soft: Bools = self.sample.table["dist_at"][self.at] != _ABSENT
        return soft

    @cached_property
    def truth(self) -> Floats:
        truth = one_hot(self.gold, self.width)
        truth[self.soft] = self._cells(self.sample.table["dist_at"][self.at[self.soft]])
        return truth

    def scaled(self, scaling: Scaling | Temperature | None) -> Outputs:
        if scaling is None:
            return Outputs(as_given := normalised(self.raw), as_given, self.top)
        probabilities, belief = scaling(self.raw, self.top)
        return Outputs(probabilities, belief, probabilities.argmax(axis=1) if scaling.reorder else self.top)

    def losses(self, probabilities: Floats, top: Ints) -> Losses:
        return Losses.of(probabilities, top, self.gold, self.truth, self.soft)

    def _cells(self, starts: Ints) -> Floats:
        return self.sample.cells.take(starts[:, None] + np.arange(self.width))


@dataclass(frozen=True)
class Sample:
    """`question`, `model` and `language` hold positions in the sorted lists; `item` and `row` hold hashes.

    `calibration` is the id of the one that served the answer, or 0.
    """

    questions: list[Question]
    names: list[str]
    models: list[str]
    languages: list[str]
    shapes: Ints
    table: dict[str, Ints]
    cells: Floats
    _details: list[Detail]

    def __len__(self) -> int:
        return len(self.table["item"])

    def __getattr__(self, column: str) -> Ints:
        if column not in _COLUMNS:
            raise AttributeError(column)
        return self.table[column]

    @cached_property
    def items(self) -> int:
        return len(np.unique(self.item))

    @property
    def details(self) -> list[Detail]:
        return [self._details[at] for at in self.table["detail_at"].tolist()]

    def take(self, at: Ints | Bools | slice) -> Self:
        return replace(self, table={name: column[at] for name, column in self.table.items()})

    def shuffled(self) -> Self:
        """In an order that is as good as random, keeps each item together, and ignores the order of the input."""
        ties = self.raw_confidence(), self.top, self.gold, self.model, self.language, self.question
        return self.take(np.lexsort((*ties, self.item)))

    def relabelled(self, gold: Ints) -> Self:
        """The same answers under another answer key."""
        return replace(self, table=self.table | {"gold": gold, "dist_at": np.full(len(self), _ABSENT)})

    def raw_confidence(self) -> Floats:
        return np.asarray(self.cells[self.table["raw_at"] + self.top])

    def blocks(self, *apart: Ints) -> Iterator[Block]:
        """Blocks of bounded size, each with one shape and one value of every code in `apart`."""
        widths, levels = self.shapes[self.question].T
        for at in positions_by(widths, levels, *apart):
            width = int(widths[at[0]])
            step = max(1, _BLOCK_CELLS // width)
            for start in range(0, len(at), step):
                yield Block(self, at[start : start + step], width, int(levels[at[0]]))


def collect(answers: Iterable[LabelledAnswer], *, texts: bool = False) -> Sample:
    """Gather answers, keeping the text that an embedder would read if `texts` is set."""
    questions: dict[str, tuple[int, Question, str]] = {}
    models: dict[str, int] = {}
    languages: dict[str, int] = {}
    numbers, cells, details = array("q"), array("d"), [Detail()]

    def keep(values: list[float] | None) -> int:
        if values is None:
            return _ABSENT
        cells.fromlist(values)
        return len(cells) - len(values)

    for each in answers:
        (question, raw, top), truth, served = each.answer, each.truth, each.served
        code, _, name = questions.setdefault(question.key, (len(questions), question, each.name))
        if each.name < name:
            questions[question.key] = code, question, each.name
        text = text_for(each.state, question) if texts and each.state is not None else None
        detail_at = 0
        if served or truth.sources or truth.loss is not None or text or each.activations:
            layers = {layer: np.array(values, np.float32) for layer, values in (each.activations or {}).items()}
            kept = served and served._replace(raw=[], probabilities=None, members=None, activations=None)
            detail_at = len(details)
            details.append(Detail(truth.loss, truth.sources, text, layers or None, kept))
        model, language = (
            models.setdefault(each.model, len(models)),
            languages.setdefault(each.language, len(languages)),
        )
        numbers.fromlist([code, model, language, _hash(each.item), hash(each.row), top, truth.gold, truth.random])
        numbers.fromlist([each.state_length, each.calibration or 0, keep(raw), keep(truth.dist), detail_at])
    table = dict(zip(_COLUMNS, np.frombuffer(numbers, np.int64).reshape(-1, len(_COLUMNS)).T.copy(), strict=True))
    ranked = sorted(questions.values(), key=lambda each: (each[2], each[1].key))
    first_seen = {
        "question": [each[0] for each in ranked],
        "model": [models[name] for name in sorted(models)],
        "language": [languages[name] for name in sorted(languages)],
    }
    table |= {column: np.argsort(codes)[table[column]] for column, codes in first_seen.items()}
    shapes = np.array([(len(each[1].options), each[1].ordered) for each in ranked], np.int64).reshape(-1, 2)
    asked, names = [each[1] for each in ranked], [each[2] for each in ranked]
    return Sample(asked, names, sorted(models), sorted(languages), shapes, table, np.frombuffer(cells), details)


def _hash(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(errors="surrogatepass"), digest_size=7).digest())
