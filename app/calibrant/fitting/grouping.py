"""Decide which answers share a promise. Each answer lands in at most one group: the one that would serve it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from calibrant.calibration.file import FittedScope
from calibrant.calibration.lookup import ALL_TRAFFIC, new_questions
from calibrant.fitting.sample import Sample
from calibrant.stats.arrays import Ints, positions_by
from calibrant.wire.language import fallbacks
from calibrant.wire.questions import TYPES

ITEMS_FOR_LANGUAGE = 150
ITEMS_FOR_QUESTION = 50
ITEMS_FOR_POOL = 50
ITEMS_FOR_FIT = 10


@dataclass(frozen=True)
class Plan:
    """A group before it is fitted. `at` are its answers' positions in the whole sample."""

    name: str
    model: str
    scope: FittedScope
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
        self.parent = np.array([code[fallbacks(tag)[:2][-1]] for tag in self.tags])
        self.depth = np.array([tag.count("-") for tag in self.tags])
        self.kind = np.array([TYPES.index(question.type) for question in sample.questions])[sample.question]

    def for_model(self, everything: Ints) -> Iterator[Plan]:
        recurring: list[Ints] = []
        asked_once: list[Ints] = []
        for at in self._split(everything, self.sample.question):
            if (items := self._items(at)) < ITEMS_FOR_QUESTION:
                (asked_once if items == 1 else recurring).append(at)
            else:
                yield from self._for_question(at, recurring)
        # A question that was asked once will hardly come again, and is evidence about new questions instead.
        yield from self._pools(_joined(recurring), new=False)
        yield from self._pools(_joined(asked_once), new=True)

    def _for_question(self, everything: Ints, rest: list[Ints]) -> Iterator[Plan]:
        name = self.sample.names[self.sample.question[everything[0]]][:60]
        self._widen_tags(everything)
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

    def _widen_tags(self, everything: Ints) -> None:
        """A tag too rare for a group of its own loses its last part, step by step, as it would in a lookup."""
        for depth in range(self.depth.max(), 0, -1):
            for at in self._split(everything[self.depth[self.language[everything]] == depth], self.language):
                if self._items(at) < ITEMS_FOR_LANGUAGE:
                    self.language[at] = self.parent[self.language[at]]

    def _pools(self, pooled: Ints, *, new: bool) -> Iterator[Plan]:
        for _ in range(self.depth.max()):
            self.language[pooled] = self.parent[self.language[pooled]]
        for codes in ((self.kind, self.language), (self.kind,)):
            rest = []
            for at in self._split(pooled, *codes):
                if self._items(at) >= ITEMS_FOR_POOL:
                    parts = TYPES[self.kind[at[0]]], self.tags[self.language[at[0]]]
                    yield self._plan(":".join(parts[: len(codes)]), "pooled", at, new=new)
                else:
                    rest.append(at)
            pooled = _joined(rest)
        if self._items(pooled) >= ITEMS_FOR_FIT:
            yield self._plan("default", "pooled", pooled, new=new)

    def _plan(self, name: str, scope: FittedScope, at: Ints, *, new: bool = False) -> Plan:
        serves: dict[str, set[str]] = {}
        for cell in np.unique(self.sample.question[at] << 32 | self.language[at]).tolist():
            question = self.sample.questions[cell >> 32]
            key = new_questions(question.type, len(question.options)) if new else question.key
            serves.setdefault(key, set()).add(self.tags[cell & 0xFFFFFFFF])
        model, listed = (
            self.sample.models[self.sample.model[at[0]]],
            {key: sorted(serves[key]) for key in sorted(serves)},
        )
        return Plan(f"new {name}" if new else name, model, scope, listed, at)

    def _items(self, at: Ints) -> int:
        return len(np.unique(self.sample.item[at]))

    @staticmethod
    def _split(at: Ints, *codes: Ints) -> list[Ints]:
        return [at[part] for part in positions_by(*(code[at] for code in codes))]


def _joined(parts: list[Ints]) -> Ints:
    return np.sort(np.concatenate([np.empty(0, np.int64), *parts]))
