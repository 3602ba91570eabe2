"""Check that labels called random look like the traffic that they were drawn from."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from calibrant.calibration.baseline import band_edges
from calibrant.calibration.lookup import Calibrator
from calibrant.evidence.columns import Evidence
from calibrant.stats.shift import log_p_value
from calibrant.store.database import Database
from calibrant.store.decisions import Reader, Where, thinned
from calibrant.store.records import just_after
from calibrant.wire.jsontext import plain
from calibrant.wire.traffic import TrafficKey

# The chance of declining a fair sample is at most this, over all groups and tests.
_RISK = 0.01
# A smaller skew moves coverage by less than the sample's own noise.
_SMALLEST_SKEW = 0.03
_MOST_COMPARED = 50_000
# Choices. A group is tested from 20 labels. They are taken for corrections when four in five contradict the model,
# unless nine answers in ten have a label: then the model is simply bad.
_FEWEST = 20
_NEARLY_ALL = 0.8
_NEARLY_NONE = 0.1


class Traits(NamedTuple):
    """What is known of answers before any label: raw confidence, the option chosen, and the language."""

    confidence: list[float]
    choice: list[str]
    language: list[str]

    @classmethod
    def empty(cls) -> "Traits":
        return cls([], [], [])

    def add(self, traffic: TrafficKey, top: int, confidence: float) -> None:
        self.confidence.append(confidence)
        self.choice.append(traffic.question.options[top])
        self.language.append(traffic.language)


class Stratum(NamedTuple):
    """One group's labelled answers and a sample of the others, each of which stands for `weight`."""

    labelled: Traits
    unlabelled: Traits
    weight: float
    wrong: int


class _Difference(NamedTuple):
    """`distance` is in total variation."""

    trait: str
    distance: float
    log_p_value: float


def objection(strata: dict[str, Stratum]) -> str | None:
    """Why the labels cannot be a random sample, if they cannot."""
    for name, stratum in strata.items():
        labelled = len(stratum.labelled.choice)
        unlabelled = len(stratum.unlabelled.choice) * stratum.weight
        if labelled < _FEWEST or not unlabelled:
            continue
        unlabelled_share = unlabelled / (unlabelled + labelled)
        if stratum.wrong >= _NEARLY_ALL * labelled and unlabelled_share > _NEARLY_NONE:
            return (
                f"{stratum.wrong} of the {labelled} labels in {name} contradict the model, as corrections alone would"
            )
        log_risk = np.log(_RISK / len(Traits._fields) / len(strata))
        for trait, distance, log_p in _differences(stratum.labelled, stratum.unlabelled):
            if log_p < log_risk and distance * unlabelled_share > _SMALLEST_SKEW:
                return f"the labelled answers in {name} differ in {trait} from the rest (distance {distance:.2f})"
    return None


def _differences(labelled: Traits, unlabelled: Traits) -> Iterator[_Difference]:
    edges = band_edges(labelled.confidence + unlabelled.confidence)

    def bands(traits: Traits) -> list[str]:
        return list(map(str, np.searchsorted(edges, traits.confidence).tolist()))

    yield _difference("confidence", bands(labelled), bands(unlabelled))
    yield _difference("the option chosen", labelled.choice, unlabelled.choice)
    yield _difference("language", labelled.language, unlabelled.language)


def _difference(trait: str, labelled: list[str], unlabelled: list[str]) -> _Difference:
    counted = Counter(labelled), Counter(unlabelled)
    categories = sorted({*counted[0], *counted[1]})
    own, rest = (np.array([side[category] for category in categories]) for side in counted)
    distance = np.abs(own / own.sum() - rest / rest.sum()).sum() / 2
    return _Difference(trait, distance, log_p_value(own, rest))


def strata_of(
    database: Database, evidence: Evidence, decisions: list[str], sampled: set[tuple[str, str]], fitted: Calibrator
) -> dict[str, Stratum]:
    """For each group, one answer an item: the labelled, and the others of the same stretch of time.

    `decisions` are the evidence's ids, oldest first. `sampled` holds each labelled item with its question's name.
    """
    labelled: dict[str, Traits] = defaultdict(Traits.empty)
    unlabelled: dict[str, Traits] = defaultdict(Traits.empty)
    wrong: Counter[str] = Counter()
    first_labelled: dict[str, str] = {}
    seen: set[tuple[str, int | str]] = set()

    groups = {traffic: fitted.route(traffic).group for traffic in evidence.catalogue.traffic}
    confidence = evidence.raw_on(evidence.top)
    for at, (traffic, item) in enumerate(zip(evidence.traffic_keys(), evidence.item.tolist(), strict=True)):
        group = groups[traffic]
        if group and (group.name, item) not in seen:
            seen.add((group.name, item))
            first_labelled.setdefault(group.name, decisions[at])
            labelled[group.name].add(traffic, evidence.top[at], confidence[at])
            wrong[group.name] += int(evidence.top[at] != evidence.gold[at])

    span = thinned(database, Where(after=decisions[0], before=just_after(decisions[-1])), _MOST_COMPARED)
    for logged in Reader(database, with_labels=False).scan(span):
        decision = logged.decision
        for served, answer in logged.labelable():
            traffic = decision.traffic(answer.question)
            group = fitted.route(traffic).group
            if not group or decision.id < first_labelled.get(group.name, ""):
                continue
            if (group.name, decision.item) not in seen and (decision.item, plain(served.name)) not in sampled:
                seen.add((group.name, decision.item))
                unlabelled[group.name].add(traffic, answer.top, answer.raw[answer.top])
    return {name: Stratum(traits, unlabelled[name], 1 / span.share, wrong[name]) for name, traits in labelled.items()}
