"""Each contender's answers, gathered and then lined up, so that one position is one answer in all of them."""

import math
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from calibrant.errors import Invalid
from calibrant.evidence.collect import Collector
from calibrant.evidence.columns import Evidence
from calibrant.evidence.counting import weighted
from calibrant.stats.arrays import Floats, Ints
from calibrant.wire.answers import NUMBERS
from calibrant.wire.labelled import CONTESTED, LabelledAnswer, label_of
from calibrant.wire.questions import folded


class Expense(NamedTuple):
    """What one request took. NaN stands for what is not known."""

    seconds: float = math.nan
    tokens: float = math.nan
    cost: float = math.nan

    @classmethod
    def of(cls, response: Any, seconds: float | None) -> "Expense":
        usage = response.get("usage") if isinstance(response, dict) else None
        given = usage if isinstance(usage, dict) else {}
        amounts = {name: float(value) for name, value in given.items() if type(value) in NUMBERS}
        tokens = amounts.get("input_tokens", math.nan) + amounts.get("output_tokens", 0)
        return cls(math.nan if seconds is None else seconds, tokens, amounts.get("cost", math.nan))


class Take:
    """The answers of one asking. Each one's `decision` must name it, and be the same as in every other take."""

    def __init__(self, *, words: bool) -> None:
        self.collector = Collector(words=words)
        self._labels = array("q")
        self._expenses = array("d")

    def add(self, answers: Iterable[LabelledAnswer], expense: Expense) -> None:
        """Those of one request. Its first answer bears the expense."""
        for answer in answers:
            gold = answer.truth.gold
            self._labels.append(gold if gold == CONTESTED else hash(folded(label_of(answer.traffic.question, gold))))
            self._expenses.extend(expense)
            self.collector.add(answer._replace(traffic=answer.traffic._replace(segment=None)))
            expense = Expense()

    @property
    def labels(self) -> Ints:
        return np.frombuffer(self._labels, np.int64)

    @property
    def expenses(self) -> Floats:
        return np.frombuffer(self._expenses).reshape(-1, len(Expense._fields))


@dataclass
class Entrant:
    """The first of its `takes` is measured. The others are repeats."""

    name: str
    takes: list[Take] = field(default_factory=list)


@dataclass(frozen=True)
class Entry:
    """`evidence` and its `repeats` are in the order of their `decision`. `expenses` (n, 3) are as in Expense."""

    name: str
    evidence: Evidence
    repeats: list[Evidence]
    expenses: Floats
    unanswered: int


def lined_up(entrants: list[Entrant], unmatched: list[str]) -> list[Entry]:
    """On the answers whose labels count, and that every take has. Raises Invalid if the labels differ."""
    gathered = [[take.collector.evidence() for take in entrant.takes] for entrant in entrants]
    keys = [weighted(evidence).decision for takes in gathered for evidence in takes]
    shared = reduce(np.intersect1d, keys, np.setdiff1d(keys[0], np.array(list(map(hash, unmatched)), np.int64)))
    answered_by_any = len(np.unique(np.concatenate(keys)))

    def places(evidence: Evidence) -> Ints:
        return np.intersect1d(shared, evidence.decision, return_indices=True)[2]

    entries = []
    first_labels = entrants[0].takes[0].labels[places(gathered[0][0])]
    for entrant, (evidence, *repeats) in zip(entrants, gathered, strict=True):
        at = places(evidence)
        if differing := np.count_nonzero(entrant.takes[0].labels[at] != first_labels):
            raise Invalid.at(
                (),
                f"{differing:,} answers have one label for {entrants[0].name} and another for {entrant.name}; "
                "give them the same labels, and each row an `id` that is the same for both",
            )
        entry = Entry(
            name=entrant.name,
            evidence=evidence.take(at),
            repeats=[repeat.take(places(repeat)) for repeat in repeats],
            expenses=entrant.takes[0].expenses[at],
            unanswered=answered_by_any - len(weighted(evidence)),
        )
        entries.append(entry)
    return _equal_in_words(entries)


def _equal_in_words(entries: list[Entry]) -> list[Entry]:
    """A contender must not win because its file alone holds the states."""
    if all(np.array_equal(entry.evidence.has_words, entries[0].evidence.has_words) for entry in entries):
        return entries
    return [replace(entry, evidence=entry.evidence.without_words()) for entry in entries]
