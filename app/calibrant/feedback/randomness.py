"""Check that labels called random look like the traffic that they were drawn from."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from calibrant.calibration.lookup import Calibrator
from calibrant.fitting.sample import Sample
from calibrant.stats.shift import log_p_value
from calibrant.store.database import Database
from calibrant.store.decisions import Reader, Where, thinned
from calibrant.store.records import just_after
from calibrant.wire.jsontext import plain

# The chance of declining a fair sample is at most this, over all groups and tests.
_RISK = 0.01
# A smaller skew moves coverage by less than the sample's own noise.
_SMALLEST_SKEW = 0.03
_MOST_COMPARED = 50_000
_BANDS = 5
_FEWEST = 20
_NEARLY_ALL = 0.8


class Traits(NamedTuple):
    """What is known of answers before any label: raw confidence, the option chosen, and the language."""

    confidence: list[float]
    choice: list[str]
    language: list[str]

    def add(self, confidence: float, choice: str, language: str) -> None:
        self.confidence.append(confidence)
        self.choice.append(choice)
        self.language.append(language)


class Stratum(NamedTuple):
    """One group's labelled answers and a sample of the others, each of which stands for `weight`."""

    labelled: Traits
    unlabelled: Traits
    weight: float
    wrong: int


def objection(strata: dict[str, Stratum]) -> str | None:
    """Why the labels cannot be a random sample, if they cannot."""
    for name, (labelled, unlabelled, weight, wrong) in strata.items():
        count, rest = len(labelled.choice), len(unlabelled.choice)
        if count < _FEWEST or not rest:
            continue
        unlabelled_share = rest * weight / (rest * weight + count)
        if wrong >= _NEARLY_ALL * count and unlabelled_share > 0.1:
            return f"{wrong} of the {count} labels in {name} contradict the model, as corrections alone would"
        for trait, distance, log_p in _differences(labelled, unlabelled):
            if (
                log_p < np.log(_RISK / len(Traits._fields) / len(strata))
                and distance * unlabelled_share > _SMALLEST_SKEW
            ):
                return f"the labelled answers in {name} differ in {trait} from the rest (distance {distance:.2f})"
    return None


def _differences(labelled: Traits, unlabelled: Traits) -> Iterator[tuple[str, float, float]]:
    """For each trait, the total variation distance between the two, and its log p-value."""
    edges = np.quantile(labelled.confidence + unlabelled.confidence, np.arange(1, _BANDS) / _BANDS) - 1e-9
    bands = [Counter(np.searchsorted(edges, side.confidence).tolist()) for side in (labelled, unlabelled)]
    for trait, (first, second) in {
        "confidence": bands,
        "the option chosen": [Counter(labelled.choice), Counter(unlabelled.choice)],
        "language": [Counter(labelled.language), Counter(unlabelled.language)],
    }.items():
        own, rest = (np.array([side[name] for name in sorted(first | second)]) for side in (first, second))
        yield trait, np.abs(own / own.sum() - rest / rest.sum()).sum() / 2, log_p_value(own, rest)


def strata_of(
    database: Database, sample: Sample, rows: list[str], taken: set[tuple[str, str]], fitted: Calibrator
) -> dict[str, Stratum]:
    """For each group, one answer an item: the labelled, and the others of the same stretch of time.

    `rows` are the sample's decision ids, oldest first, and `taken` holds each labelled item with its question's name.
    """
    labelled: dict[str, Traits] = defaultdict(lambda: Traits([], [], []))
    unlabelled: dict[str, Traits] = defaultdict(lambda: Traits([], [], []))
    wrong: Counter[str] = Counter()
    seen: set[tuple[str, int | str]] = set()
    since: dict[str, str] = {}
    columns = (
        sample.raw_confidence(),
        sample.model,
        sample.question,
        sample.language,
        sample.item,
        sample.top,
        sample.gold,
    )
    for row, confidence, model, code, language, item, top, gold in zip(
        rows, *(each.tolist() for each in columns), strict=True
    ):
        asked, tag = sample.questions[code], sample.languages[language]
        if (group := fitted.route(sample.models[model], asked, tag).group) and (group.name, item) not in seen:
            seen.add((group.name, item))
            since.setdefault(group.name, row)
            labelled[group.name].add(confidence, asked.options[top], tag)
            wrong[group.name] += top != gold
    span = thinned(database, Where(after=rows[0], before=just_after(rows[-1])), _MOST_COMPARED)
    for decision, answers, _ in Reader(database, with_labels=False).scan(span):
        for served, question in answers:
            group = fitted.route(decision.model, question, decision.language).group if question else None
            if not (question and group) or decision.id < since.get(group.name, ""):
                continue
            if (group.name, decision.item) not in seen and (decision.item, plain(served.name)) not in taken:
                seen.add((group.name, decision.item))
                chosen = question.options[served.raw_top]
                unlabelled[group.name].add(served.raw[served.raw_top], chosen, decision.language)
    return {name: Stratum(traits, unlabelled[name], 1 / span.share, wrong[name]) for name, traits in labelled.items()}
