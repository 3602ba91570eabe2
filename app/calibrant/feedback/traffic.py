"""What recent traffic asks for: which models answer, and which promises they get."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

from calibrant.calibration.groups import Group
from calibrant.calibration.lookup import Calibrator
from calibrant.promises.asks import Ask, asks_behind
from calibrant.store.database import Database
from calibrant.store.decisions import Logged, Reader, Where, thinned
from calibrant.wire.jsontext import plain
from calibrant.wire.questions import Question
from calibrant.wire.traffic import Family, TrafficKey

# How many decisions are read: all of the latest, and a random part of the day before them.
_LATEST = 2000
_OF_THE_DAY = 3000
_DAY_SECONDS = 86_400
# A model that would have answered this often since its last answer has been replaced.
_MISSED_TURNS = 20
# Stray language detections are not traffic that a promise must be kept for.
_FEWEST_SERVED = 5
_SMALLEST_SHARE = 0.02


class Demand(NamedTuple):
    """A kind of traffic, the name of its question, and what was asked of it."""

    traffic: TrafficKey
    name: str
    asks: tuple[Ask, ...]


class Loss(NamedTuple):
    """`what` a question in a language would no longer get."""

    question: str
    language: str
    what: str


class _Turn(NamedTuple):
    """Who answered one decision, and the names of its questions."""

    model: str
    names: set[str]


class Traffic(NamedTuple):
    """`answering` are the models in use. `demands` counts the latest decisions and a sample of the day before them."""

    answering: set[str]
    demands: Counter[Demand]

    def models_to_fit(self, active: Calibrator) -> set[str]:
        """Those now answering, and any that the active calibration served lately, which may only be pausing."""
        served = {demand.traffic.model for demand in self.demands if active.route(demand.traffic).group}
        return self.answering | (served & active.models)

    def asks_of(self, families: Collection[Family]) -> list[Ask]:
        """What is asked of these kinds of traffic, strays aside, commonest first."""
        asked: Counter[Ask] = Counter()
        total = 0
        for demand, count in self.demands.items():
            if demand.traffic.family in families:
                asked.update(dict.fromkeys(demand.asks, count))
                total += count
        return [ask for ask, count in asked.most_common() if count >= _SMALLEST_SHARE * total]

    def groups_serving(self, families: Collection[Family], active: Calibrator) -> list[Group]:
        """For these kinds of traffic, strays aside."""
        served: Counter[Group | None] = Counter()
        for demand, count in self.demands.items():
            if demand.traffic.family in families:
                served[active.route(demand.traffic).group] += count
        return [group for group, count in served.items() if group and count >= _FEWEST_SERVED]

    def unseen_by(self, active: Calibrator) -> list[tuple[str, Question]]:
        """The questions that it does not know, newest first, with their names."""
        unseen = [demand for demand in self.demands if active.route(demand.traffic).note == "unseen_question"]
        return [(demand.name, demand.traffic.question) for demand in unseen]

    def loss(self, old: Calibrator, new: Calibrator) -> Loss | None:
        """A promise that this traffic gets from `old` and not from `new`."""
        losses: Counter[Loss] = Counter()
        totals: Counter[str] = Counter()
        for demand, count in self.demands.items():
            totals[demand.name] += count
            traffic = demand.traffic
            old_group = old.route(traffic).group
            # An imported file answers for any model, so only those still answering can lose by its going.
            matters = traffic.model in self.answering or traffic.model in old.models
            if not (old_group and matters):
                continue
            if what := _missing(demand, old_group, new.route(traffic).group):
                losses[Loss(demand.name, traffic.language, what)] += count
        for loss, count in losses.most_common():
            if count >= max(_FEWEST_SERVED, _SMALLEST_SHARE * totals[loss.question]):
                return loss
        return None


def recent_traffic(database: Database, window: Where) -> Traffic:
    reader = Reader(database, with_labels=False)
    demands: Counter[Demand] = Counter()
    turns = []
    oldest = None
    for logged in islice(reader.scan(window, newest_first=True), _LATEST):
        demands.update(_demands(logged))
        turns.append(_Turn(logged.decision.model, {served.name for served in logged.answers}))
        oldest = logged.decision.id
    day = Where(since=max(window.since or 0, time.time() - _DAY_SECONDS), before=oldest)
    for logged in reader.scan(thinned(database, day, _OF_THE_DAY)):
        demands.update(_demands(logged))
    return Traffic(_answering(turns), demands)


def _demands(logged: Logged) -> list[Demand]:
    return [
        Demand(
            traffic=logged.decision.traffic(answer.question),
            name=plain(served.name),
            asks=asks_behind(served.grants.items()),
        )
        for served, answer in logged.labelable()
    ]


def _answering(turns: list[_Turn]) -> set[str]:
    """The models of the turns, which are newest first, less those that another has taken over from."""
    places: dict[str, list[int]] = defaultdict(list)
    asked: dict[str, set[str]] = defaultdict(set)
    for place, turn in enumerate(turns):
        places[turn.model].append(place)
        asked[turn.model] |= turn.names

    def is_replaced(model: str) -> bool:
        newest = places[model][0]
        oldest = places[model][-1]
        answered_by_others = sum(not turn.names.isdisjoint(asked[model]) for turn in turns[:newest])
        missed_turns = answered_by_others * (len(places[model]) - 1) / max(oldest - newest, 1)
        return missed_turns >= _MISSED_TURNS

    return {model for model in places if not is_replaced(model)}


def _missing(demand: Demand, old: Group, new: Group | None) -> str | None:
    if new is None:
        return next((promise.words.benefit for promise in old.promises.values() if promise.thresholds), None)
    for ask in demand.asks:
        if old.threshold_for(ask) and not new.threshold_for(ask):
            return f"{ask.kind.words.benefit} at {ask.level}"
    return None
