"""Check that labels which are taken on their sender's word look like the traffic that they were drawn from."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from calibrant.calibration.baseline import band_edges
from calibrant.evidence.columns import Evidence
from calibrant.evidence.counting import Standing, disbelieved
from calibrant.stats.arrays import first_of_each, positions_by
from calibrant.stats.shift import log_p_value
from calibrant.store.database import Database
from calibrant.store.decisions import Reader, Where, thinned
from calibrant.wire.answers import Answer
from calibrant.wire.labelled import CONTESTED
from calibrant.wire.served import is_apart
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
    """One question's labelled answers and a sample of the others, each of which stands for `weight`."""

    labelled: Traits
    unlabelled: Traits
    weight: float
    wrong: int


class _Difference(NamedTuple):
    """`distance` is in total variation."""

    trait: str
    distance: float
    log_p_value: float


def objection(name: str, stratum: Stratum, tests: int) -> str | None:
    """Why the labels of the question with this name cannot be a random sample, if they cannot."""
    labelled = len(stratum.labelled.choice)
    unlabelled = len(stratum.unlabelled.choice) * stratum.weight
    if labelled < _FEWEST or not unlabelled:
        return None
    unlabelled_share = unlabelled / (unlabelled + labelled)
    if stratum.wrong >= _NEARLY_ALL * labelled and unlabelled_share > _NEARLY_NONE:
        return f"{stratum.wrong} of the {labelled} labels of {name} contradict the model, as corrections alone would"
    log_risk = np.log(_RISK / len(Traits._fields) / tests)
    for trait, distance, log_p in _differences(stratum.labelled, stratum.unlabelled):
        if log_p < log_risk and distance * unlabelled_share > _SMALLEST_SKEW:
            return f"the labelled answers to {name} differ in {trait} from the rest (distance {distance:.2f})"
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


def without_skewed(database: Database, evidence: Evidence) -> tuple[Evidence, list[str]]:
    """Declared labels stop counting for each question whose other traffic looks different; and why, for each."""
    is_declared = np.isin(evidence.standing, (Standing.DECLARED, Standing.UNCHECKED_IN_SAMPLE))
    declared = np.flatnonzero(is_declared & (evidence.gold != CONTESTED))
    codes = evidence.model, evidence.question, evidence.segment_apart
    parts = [declared[at] for at in positions_by(*(code[declared] for code in codes))]
    parts = [at for at in parts if len(at) >= _FEWEST]
    if not parts:
        return evidence, []
    is_skewed = np.zeros(len(evidence), np.bool_)
    objections = []
    for at, stratum in zip(parts, _strata(database, [evidence.take(at) for at in parts]), strict=True):
        if found := objection(evidence.name_at(at[0]), stratum, tests=len(parts)):
            is_skewed[at] = True
            objections.append(found)
    return disbelieved(evidence, is_skewed), objections


def _kind_of(sample: Evidence) -> tuple[str, str, str | None]:
    traffic = sample.key_at(0)
    return traffic.model, traffic.question.identity, sample.catalogue.segments[int(sample.segment_apart[0])]


def _strata(database: Database, samples: list[Evidence]) -> list[Stratum]:
    """For each sample of one model, question and busy segment, one answer an item: its own, and others of its time."""
    times = [sample.decided_at for sample in samples]
    window = Where(since=min(each.min() for each in times), until=max(each.max() for each in times))
    span = thinned(database, window, _MOST_COMPARED)
    places = {_kind_of(sample): place for place, sample in enumerate(samples)}
    sampled = [set(each.tolist()) for each in times]
    others: list[dict[str, tuple[TrafficKey, Answer]]] = [{} for _ in samples]
    for logged in Reader(database, with_labels=False).scan(span):
        decision = logged.decision
        segment = decision.segment if is_apart(decision.run) else None
        for _, answer in logged.labelable():
            place = places.get((decision.model, answer.question.identity, segment))
            if place is None or not times[place][0] <= decision.created_at <= times[place][-1]:
                continue
            if decision.created_at not in sampled[place]:
                others[place].setdefault(decision.item, (decision.traffic(answer.question), answer))

    strata = []
    for sample, own_others in zip(samples, others, strict=True):
        once = sample.take(first_of_each(sample.item))
        labelled = Traits.empty()
        for traffic, top, confidence in zip(once.traffic_keys(), once.top, once.raw_on(once.top), strict=True):
            labelled.add(traffic, top, confidence)
        unlabelled = Traits.empty()
        for traffic, answer in own_others.values():
            unlabelled.add(traffic, answer.top, answer.raw[answer.top])
        strata.append(Stratum(labelled, unlabelled, 1 / span.share, wrong=int((once.top != once.gold).sum())))
    return strata
