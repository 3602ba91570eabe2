"""Decide which answers share a promise. Each answer lands in at most one group: the one that would serve it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from calibrant.calibration.lookup import ALL_TRAFFIC
from calibrant.fitting.sample import Sample
from calibrant.stats.arrays import Ints, positions_by
from calibrant.wire.language import fallbacks
from calibrant.wire.questions import TYPES

ITEMS_FOR_LANGUAGE = 150
ITEMS_FOR_QUESTION = 50
ITEMS_FOR_POOL = 50
FEWEST_ITEMS = 10


@dataclass(frozen=True)
class Plan:
    """A group before it is fitted. `at` are its answers' positions in the whole sample."""

    name: str
    model: str
    scope: Literal["question_language", "question", "pooled"]
    serves: dict[str, list[str]]
    at: Ints


def plan_groups(sample: Sample) -> list[Plan]:
    planner = _Planner(sample)
    plans = [plan for at in positions_by(sample.model) for plan in planner.for_model(at)]
    several_models = len({plan.model for plan in plans}) > 1
    names = [f"{plan.name}@{plan.model[:60]}" if several_models else plan.name for plan in plans]
    uses = Counter([*names, ALL_TRAFFIC])
    names = [
        name if uses[name] == 1 or plan.scope == "pooled" else f"{name}#{next(iter(plan.serves))[:8]}"
        for name, plan in zip(names, plans, strict=True)
    ]
    uses = Counter(names)
    return [
        replace(plan, name=name if uses[name] == 1 else f"{name}#{number}")
        for number, (name, plan) in enumerate(zip(names, plans, strict=True))
    ]


class _Planner:
    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.tags = sorted({tag for language in sample.languages for tag in fallbacks(language)})
        code = {tag: at for at, tag in enumerate(self.tags)}
        self.language = np.array([code[tag] for tag in sample.languages])[sample.language]
        self.base = np.array([code[fallbacks(tag)[-1]] for tag in sample.languages])[sample.language]
        self.kind = np.array([TYPES.index(question.type) for question in sample.questions])[sample.question]
        self.once = np.zeros(len(sample), np.bool_)

    def for_model(self, everything: Ints) -> Iterator[Plan]:
        rest: list[Ints] = []
        for at in self._split(everything, self.sample.question):
            if (items := self._items(at)) < ITEMS_FOR_QUESTION:
                self.language[at], self.once[at] = self.base[at], items == 1
                rest.append(at)
            else:
                yield from self._for_question(at, rest)
        for codes in ((self.kind, self.language), (self.kind,)):
            pooled, rest = _joined(rest), []
            for at in self._split(pooled, *codes):
                if self._items(at) >= ITEMS_FOR_POOL:
                    parts = TYPES[self.kind[at[0]]], self.tags[self.language[at[0]]]
                    yield self._plan(":".join(parts[: len(codes)]), "pooled", at)
                else:
                    rest.append(at)
        if self._items(at := _joined(rest)) >= FEWEST_ITEMS:
            yield self._plan("default", "pooled", at)

    def _for_question(self, everything: Ints, rest: list[Ints]) -> Iterator[Plan]:
        name = self.sample.names[self.sample.question[everything[0]]][:60]
        # A region too small for a group of its own counts as its language, which is where a lookup would end.
        for at in self._split(everything, self.language):
            if self._items(at) < ITEMS_FOR_LANGUAGE:
                self.language[at] = self.base[at]
        small = []
        for at in self._split(everything, self.language):
            if self._items(at) >= ITEMS_FOR_LANGUAGE:
                yield self._plan(f"{name}:{self.tags[self.language[at[0]]]}", "question_language", at)
            else:
                small.append(at)
        if self._items(at := _joined(small)) >= ITEMS_FOR_QUESTION:
            yield self._plan(name or "question", "question", at)
        else:
            rest.append(at)

    def _plan(self, name: str, scope: Literal["question_language", "question", "pooled"], at: Ints) -> Plan:
        # A pool made mostly of questions that were asked once is evidence about new questions too.
        is_open = self.once[at].mean() >= 0.5
        serves: dict[str, set[str]] = {}
        cells = np.unique(np.column_stack([self.sample.question[at], self.language[at], self.once[at]]), axis=0)
        for code, language, once in cells.tolist():
            question = self.sample.questions[code]
            serves.setdefault(question.type if is_open and once else question.key, set()).add(self.tags[language])
        model = self.sample.models[self.sample.model[at[0]]]
        return Plan(name, model, scope, {key: sorted(tags) for key, tags in sorted(serves.items())}, at)

    def _items(self, at: Ints) -> int:
        return len(np.unique(self.sample.item[at]))

    @staticmethod
    def _split(at: Ints, *codes: Ints) -> list[Ints]:
        return [at[part] for part in positions_by(*(code[at] for code in codes))]


def _joined(parts: list[Ints]) -> Ints:
    return np.sort(np.concatenate([np.empty(0, np.int64), *parts]))
