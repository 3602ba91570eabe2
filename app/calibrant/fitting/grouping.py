"""Decide which answers share a promise. Each answer lands in at most one group: the one that would serve it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from calibrant.calibration.file import FittedScope
from calibrant.calibration.lookup import ALL_TRAFFIC, any_new_like
from calibrant.evidence.columns import Evidence
from calibrant.stats.arrays import Ints, positions_by
from calibrant.wire.language import fallbacks
from calibrant.wire.questions import Question

# JevOss's own size for a group of one language.
ITEMS_FOR_LANGUAGE = 150
# Choices. With 50 items, 9 samples in 10 leave the coverage of 90% sets within about seven points of the level.
ITEMS_FOR_QUESTION = 50
ITEMS_FOR_POOL = 50
# One item for each fold, and just more than the nine that 90% sets need.
ITEMS_FOR_FIT = 10
# The share of a group that makes a wording common. A choice, which bounds the keys in a file.
_COMMON_WORDING = 0.01
_LONGEST_NAME_PART = 60
_KEY_IN_NAME = 8


@dataclass(frozen=True)
class Plan:
    """A group before it is fitted. `at` are its answers' positions in the whole evidence."""

    name: str
    model: str
    scope: FittedScope
    serves: dict[str, list[str]]
    at: Ints


def plan_groups(evidence: Evidence) -> list[Plan]:
    if not evidence:
        return []
    planner = _Planner(evidence)
    plans = [plan for at in positions_by(evidence.model) for plan in planner.for_model(at)]
    return _named_apart(plans)


def _named_apart(plans: list[Plan]) -> list[Plan]:
    """Names gain the model, then the question's key, then a number, as far as is needed to tell them apart."""
    if len({plan.model for plan in plans}) > 1:
        plans = [replace(plan, name=f"{plan.name}@{plan.model[:_LONGEST_NAME_PART]}") for plan in plans]

    uses = Counter([ALL_TRAFFIC, *(plan.name for plan in plans)])
    keyed = []
    for plan in plans:
        question_key = next(iter(plan.serves))
        needs_key = uses[plan.name] > 1 and plan.scope != "pooled"
        keyed.append(replace(plan, name=f"{plan.name}#{question_key[:_KEY_IN_NAME]}") if needs_key else plan)

    uses = Counter(plan.name for plan in keyed)
    return [
        replace(plan, name=f"{plan.name}#{number}") if uses[plan.name] > 1 else plan
        for number, plan in enumerate(keyed)
    ]


class _Planner:
    """Each answer has a language tag, which is widened (`de-at` to `de`) while too few answers share it."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._question_type = evidence.question_type
        self._wording = evidence.catalogue.wording_of[evidence.traffic]
        languages = evidence.catalogue.languages
        self._tags = sorted({tag for language in languages for tag in fallbacks(language)})
        code = {tag: at for at, tag in enumerate(self._tags)}
        self._tag = np.array([code[language] for language in languages])[evidence.language]
        # By tag: the one without its last part, or itself if it has only one; and how many parts it can lose.
        self._wider = np.array([code[tag.rsplit("-", 1)[0]] for tag in self._tags])
        self._depth = np.array([tag.count("-") for tag in self._tags])

    def for_model(self, answers: Ints) -> Iterator[Plan]:
        recurring: list[Ints] = []
        asked_once: list[Ints] = []
        for at in _split(answers, self._evidence.question):
            items = self._items(at)
            if items >= ITEMS_FOR_QUESTION:
                yield from self._for_question(at, left_over=recurring)
            elif items > 1:
                recurring.append(at)
            else:
                asked_once.append(at)
        yield from self._pools(_joined(recurring), for_new=False)
        # A question that was asked once will hardly come again, and is evidence about new questions instead.
        yield from self._pools(_joined(asked_once), for_new=True)

    def _for_question(self, answers: Ints, left_over: list[Ints]) -> Iterator[Plan]:
        name = self._evidence.name_at(answers[0])[:_LONGEST_NAME_PART]
        self._widen_rare_tags(answers)
        small_languages = []
        for at in _split(answers, self._tag):
            if self._items(at) >= ITEMS_FOR_LANGUAGE:
                yield self._plan(f"{name}:{self._tag_of(at)}", "question_language", at)
            else:
                small_languages.append(at)
        rest = _joined(small_languages)
        if self._items(rest) >= ITEMS_FOR_QUESTION:
            yield self._plan(name or "question", "question", rest)
        else:
            left_over.append(rest)

    def _widen_rare_tags(self, answers: Ints) -> None:
        """A tag too rare for a group of its own loses its last part, step by step, as it would in a lookup."""
        for depth in range(self._depth.max(), 0, -1):
            at_this_depth = answers[self._depth[self._tag[answers]] == depth]
            for at in _split(at_this_depth, self._tag):
                if self._items(at) < ITEMS_FOR_LANGUAGE:
                    self._widen(at)

    def _pools(self, pooled: Ints, *, for_new: bool) -> Iterator[Plan]:
        """By type and language, then what is left by type, then all the rest."""
        for _ in range(self._depth.max()):
            self._widen(pooled)
        for by_language in (True, False):
            codes = (self._question_type, self._tag) if by_language else (self._question_type,)
            too_small = []
            for at in _split(pooled, *codes):
                if self._items(at) < ITEMS_FOR_POOL:
                    too_small.append(at)
                    continue
                question_type = self._evidence.key_at(at[0]).question.type
                name = f"{question_type}:{self._tag_of(at)}" if by_language else question_type
                yield self._plan(name, "pooled", at, for_new=for_new)
            pooled = _joined(too_small)
        if self._items(pooled) >= ITEMS_FOR_FIT:
            yield self._plan("default", "pooled", pooled, for_new=for_new)

    def _plan(self, name: str, scope: FittedScope, at: Ints, *, for_new: bool = False) -> Plan:
        tags_by_question: dict[str, set[str]] = {}
        for alike in _split(at, self._wording, self._tag):
            question = self._evidence.key_at(alike[0]).question
            for key in [any_new_like(question)] if for_new else _keys_of(question, len(alike), len(at)):
                tags_by_question.setdefault(key, set()).add(self._tag_of(alike))
        return Plan(
            name=f"new {name}" if for_new else name,
            model=self._evidence.key_at(at[0]).model,
            scope=scope,
            serves={key: sorted(tags) for key, tags in sorted(tags_by_question.items())},
            at=at,
        )

    def _widen(self, at: Ints) -> None:
        self._tag[at] = self._wider[self._tag[at]]

    def _tag_of(self, at: Ints) -> str:
        """The tag that these answers share."""
        return self._tags[int(self._tag[at[0]])]

    def _items(self, at: Ints) -> int:
        return len(np.unique(self._evidence.item[at]))


def _keys_of(question: Question, answers: int, among: int) -> list[str]:
    """Those of its wording too, under which an older group may serve it, or an operator have stopped it.

    Under an id a wording may be one ticket's own, so only a common one counts.
    """
    is_common = answers >= max(ITEMS_FOR_FIT, _COMMON_WORDING * among)
    return [question.identity, *question.keys.known_as] if question.id is None or is_common else [question.identity]


def _split(at: Ints, *codes: Ints) -> list[Ints]:
    return [at[part] for part in positions_by(*(code[at] for code in codes))]


def _joined(parts: list[Ints]) -> Ints:
    return np.sort(np.concatenate([np.empty(0, np.int64), *parts]))
