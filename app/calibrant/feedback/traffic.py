"""What the log's unlabelled traffic says about a recalibration."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple

from calibrant.calibration.groups import Group
from calibrant.calibration.lookup import Calibration
from calibrant.feedback.fairness import Stratum, Traits
from calibrant.fitting.sample import Sample
from calibrant.store import decisions
from calibrant.store.database import Database
from calibrant.store.decisions import Logged, Reader, Where
from calibrant.wire.jsontext import plain
from calibrant.wire.served import Served

RECENT_DECISIONS = 5000
_MOST_COMPARED = 60_000
# A model that would have answered this often since its last answer has been replaced.
_MISSED_TURNS = 20
# Stray language detections are not traffic that a promise must be kept for.
_FEWEST_SERVED, _SMALLEST_SHARE = 5, 0.02


class Promise(NamedTuple):
    question: str
    language: str
    what: str


def answering_models(recent: list[Logged]) -> set[str]:
    """The models in recent decisions (newest first), less those whose questions another has taken over."""
    places: dict[str, list[int]] = defaultdict(list)
    asked: dict[str, set[str]] = defaultdict(set)
    for place, each in enumerate(recent):
        places[each.decision.model].append(place)
        asked[each.decision.model].update(served.name for served, _ in each.answers)

    def replaced(model: str) -> bool:
        own = places[model]
        heirs = sum(any(served.name in asked[model] for served, _ in each.answers) for each in recent[: own[0]])
        return heirs * (len(own) - 1) / max(own[-1] - own[0], 1) >= _MISSED_TURNS

    return {model for model in places if not replaced(model)}


def promise_lost(recent: list[Logged], active: Calibration, candidate: Calibration) -> Promise | None:
    """A promise that recent traffic gets from the active calibration, and would not get from the candidate."""
    lost: Counter[tuple[str, str, str]] = Counter()
    totals: Counter[str] = Counter()
    for decision, answers, _ in recent:
        for served, question in answers:
            if question:
                totals[served.name] += 1
                old, new = (
                    each.route(decision.model, question, decision.language).group for each in (active, candidate)
                )
                if old and (what := _missing(served, old, new)):
                    lost[served.name, decision.language, what] += 1
    for (name, language, what), count in lost.most_common():
        if count >= max(_FEWEST_SERVED, _SMALLEST_SHARE * totals[name]):
            return Promise(plain(name), language, what)
    return None


def _missing(served: Served, old: Group, new: Group | None) -> str | None:
    if old.coverage.pairs and not new:
        return "sets"
    if (
        served.coverage
        and old.coverage.at_least(served.coverage)
        and not (new and new.coverage.at_least(served.coverage))
    ):
        return f"sets at {served.coverage}"
    if (
        served.max_error
        and old.max_error.at_most(served.max_error)
        and not (new and new.max_error.at_most(served.max_error))
    ):
        return f"automation at {served.max_error}"
    return None


def strata(
    database: Database, span: Where, sample: Sample, taken: set[tuple[str, str]], fitted: Calibration
) -> dict[str, Stratum]:
    """For each group, one answer an item: the labelled, and the rest of the `span`. `taken` holds (item, name)."""
    digits = max(1, min(16, 16 * _MOST_COMPARED // max(decisions.count(database, span), 1)))
    labelled: dict[str, Traits] = defaultdict(lambda: Traits([], [], []))
    unlabelled: dict[str, Traits] = defaultdict(lambda: Traits([], [], []))
    wrong: Counter[str] = Counter()
    seen: set[tuple[str, int | str]] = set()
    columns = sample.model, sample.question, sample.language, sample.item, sample.top, sample.gold
    rows = zip(sample.raw_confidence().tolist(), *(column.tolist() for column in columns), strict=True)
    for confidence, model, code, language, item, top, gold in rows:
        asked, tag = sample.questions[code], sample.languages[language]
        if (group := fitted.route(sample.models[model], asked, tag).group) and (group.name, item) not in seen:
            seen.add((group.name, item))
            labelled[group.name].add(confidence, asked.options[top], tag)
            wrong[group.name] += top != gold
    others = Reader(database, with_labels=False).scan(replace(span, endings="0123456789abcdef"[:digits]))
    for decision, answers, _ in others:
        for served, question in answers:
            group = fitted.route(decision.model, question, decision.language).group if question else None
            is_new = (
                group and (group.name, decision.item) not in seen and (decision.item, plain(served.name)) not in taken
            )
            if is_new and group and question:
                seen.add((group.name, decision.item))
                unlabelled[group.name].add(
                    served.raw[served.raw_top], question.options[served.raw_top], decision.language
                )
    return {name: Stratum(traits, unlabelled[name], 16 / digits, wrong[name]) for name, traits in labelled.items()}
