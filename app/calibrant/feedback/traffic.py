"""What recent traffic asks for: which models answer, and which promises they get."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

from calibrant.calibration.groups import Group
from calibrant.calibration.lookup import Calibrator
from calibrant.store.database import Database
from calibrant.store.decisions import Logged, Reader, Where, thinned
from calibrant.wire.jsontext import plain
from calibrant.wire.questions import Question

_LATEST, _OF_THE_DAY = 2000, 3000
# A model that would have answered this often since its last answer has been replaced.
_MISSED_TURNS = 20
# Stray language detections are not traffic that a promise must be kept for.
_FEWEST_SERVED, _SMALLEST_SHARE = 5, 0.02


class Demand(NamedTuple):
    """A kind of answer, and the levels that it was asked for."""

    model: str
    name: str
    question: Question
    language: str
    coverage: float | None
    max_error: float | None


class Promise(NamedTuple):
    question: str
    language: str
    what: str


class Traffic(NamedTuple):
    """`demands` counts the latest decisions and a sample of the day before them."""

    answering: set[str]
    demands: Counter[Demand]

    def models_to_fit(self, active: Calibrator) -> set[str]:
        """Those now answering, and any that the active calibration served lately, which may only be pausing."""
        served = {each.model for each in self.demands if active.route(each.model, each.question, each.language).group}
        return self.answering | (served & active.models)

    def promise_lost(self, old: Calibrator, new: Calibrator, false: Collection[str] = ()) -> Promise | None:
        """A promise that this traffic gets from `old` and not from `new`, apart from `old`'s `false` groups."""
        lost: Counter[Promise] = Counter()
        totals: Counter[str] = Counter()
        for demand, count in self.demands.items():
            totals[demand.name] += count
            had, has = (each.route(demand.model, demand.question, demand.language).group for each in (old, new))
            # An imported file answers for any model, so only those still answering can lose by its going.
            matters = demand.model in self.answering or demand.model in old.models
            if had and matters and had.name not in false and (what := _missing(demand, had, has)):
                lost[Promise(demand.name, demand.language, what)] += count
        enough = (
            each
            for each, count in lost.most_common()
            if count >= max(_FEWEST_SERVED, _SMALLEST_SHARE * totals[each.question])
        )
        return next(enough, None)


def recent_traffic(database: Database, window: Where) -> Traffic:
    reader = Reader(database, with_labels=False)
    demands: Counter[Demand] = Counter()
    latest: list[tuple[str, set[str]]] = []

    def count(logged: Logged) -> None:
        model, language = logged.decision.model, logged.decision.language
        for served, question in logged.answers:
            if question:
                levels = served.coverage or served.unmet_coverage, served.max_error or served.unmet_max_error
                demands[Demand(model, plain(served.name), question, language, *levels)] += 1

    oldest = None
    for logged in islice(reader.scan(window, newest_first=True), _LATEST):
        count(logged)
        latest.append((logged.decision.model, {served.name for served, _ in logged.answers}))
        oldest = logged.decision.id
    day = Where(since=max(window.since or 0, time.time() - 86_400), before=oldest)
    for logged in reader.scan(thinned(database, day, _OF_THE_DAY)):
        count(logged)
    return Traffic(_answering(latest), demands)


def _answering(latest: list[tuple[str, set[str]]]) -> set[str]:
    """The models of decisions (newest first, with their questions' names), less those that another has taken over."""
    places: dict[str, list[int]] = defaultdict(list)
    asked: dict[str, set[str]] = defaultdict(set)
    for place, (model, names) in enumerate(latest):
        places[model].append(place)
        asked[model] |= names

    def replaced(model: str) -> bool:
        own = places[model]
        heirs = sum(not names.isdisjoint(asked[model]) for _, names in latest[: own[0]])
        return heirs * (len(own) - 1) / max(own[-1] - own[0], 1) >= _MISSED_TURNS

    return {model for model in places if not replaced(model)}


def _missing(demand: Demand, old: Group, new: Group | None) -> str | None:
    if old.coverage.pairs and not new:
        return "sets"
    if (level := demand.coverage) and old.coverage.at_least(level) and not (new and new.coverage.at_least(level)):
        return f"sets at {level}"
    if (level := demand.max_error) and old.max_error.at_most(level) and not (new and new.max_error.at_most(level)):
        return f"automation at {level}"
    return None
