"""Decide what each answer gets. Pure: it changes nothing that it is given.

Answers that are treated alike go through as one array, and get the same numbers as they would alone.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from calibrant.calibration.conditions import Conditions
from calibrant.calibration.lookup import Calibrator
from calibrant.calibration.trust import Clues, predict
from calibrant.deciding.case import Case, Given
from calibrant.promises.arrays import Calibrated, Ruling
from calibrant.promises.asks import Ask
from calibrant.stats.arrays import Bools, Floats
from calibrant.stats.phrases import Bags, bags_of
from calibrant.stats.scaling import Scaling, Temperature
from calibrant.wire.answers import Answer
from calibrant.wire.served import Note, Prediction, Served
from calibrant.wire.traffic import TrafficKey


class _Handling(NamedTuple):
    """All that answers must have in common to share an array. Their segments may differ."""

    scaling: Scaling | Temperature | None
    model: str
    width: int
    ordered: int
    is_noul: bool
    asks: tuple[Ask, ...]
    trust: bool


@dataclass(slots=True)
class _Pending:
    """An answer, and the place in its decision's results that waits for it."""

    case: Case
    given: Given
    answer: Answer
    results: list[Served]
    place: int


class _Batch(NamedTuple):
    """Each answer has its `conditions`. `from_text` (n, k) is there if the scaling has a lexicon."""

    handling: _Handling
    pending: list[_Pending]
    conditions: list[Conditions]
    from_text: Floats | None = None


_UNDECIDED = Served("")


def decide(calibrator: Calibrator, cases: Sequence[Case]) -> list[list[Served]]:
    """For each case, its answers in their order."""
    decided = []
    by_traffic: dict[tuple[TrafficKey, tuple[Ask, ...], bool], list[_Pending]] = {}
    for case in cases:
        results = [_UNDECIDED] * len(case.answers)
        decided.append(results)
        # Segments that no group knows are all served alike.
        segment = case.segment if case.segment in calibrator.segments else None
        for place, given in enumerate(case.answers):
            if answer := given.answer:
                traffic = TrafficKey(case.model, answer.question, case.language, segment)
                alike = by_traffic.setdefault((traffic, case.asks.of(given.name), case.asks.trust), [])
                alike.append(_Pending(case, given, answer, results, place))
            else:
                results[place] = Served(given.name, note="not_calibratable", verbatim=given.verbatim)

    batches: dict[_Handling, _Batch] = {}
    for (traffic, asks, trust), pending in by_traffic.items():
        question = traffic.question
        route = calibrator.route(traffic)
        shape = len(question.options), question.ordered, question.type == "noul"
        handling = _Handling(route.scaling, traffic.model, *shape, asks, trust)
        batch = batches.get(handling) or batches.setdefault(handling, _Batch(handling, [], []))
        batch.pending.extend(pending)
        batch.conditions.extend([calibrator.conditions(route, asks)] * len(pending))
    # The questions of a batch mostly have the same states, whose phrases are then hashed once.
    hashed: dict[tuple[str, ...], Bags] = {}
    for batch in batches.values():
        for part in _read(calibrator, batch, hashed):
            for waiting, served in zip(part.pending, _serve(calibrator, part), strict=True):
                waiting.results[waiting.place] = served
    return decided


def _read(calibrator: Calibrator, batch: _Batch, hashed: dict[tuple[str, ...], Bags]) -> Iterator[_Batch]:
    """A promise that was fitted with text is never made without it."""
    handling, pending, conditions, _ = batch
    route = conditions[0].route
    if not (route.lexicon and route.without_text):
        yield batch
        return
    texts = tuple(waiting.case.words for waiting in pending)
    if texts not in hashed:
        hashed[texts] = bags_of(texts)
    logits, is_understood = route.lexicon.weigh(hashed[texts])
    if understood := list(compress(pending, is_understood)):
        yield _Batch(handling, understood, list(compress(conditions, is_understood)), logits[is_understood])
    if others := list(compress(pending, ~is_understood)):
        yield _Batch(handling, others, [calibrator.conditions(route.without_text, handling.asks)] * len(others))


def _serve(calibrator: Calibrator, batch: _Batch) -> Iterator[Served]:
    handling, pending, conditions, from_text = batch
    route = conditions[0].route
    raw = np.array([waiting.answer.raw for waiting in pending], np.float64)
    raw_top = np.array([waiting.answer.top for waiting in pending])
    calibrated = route.calibrate(raw, raw_top, handling.ordered, from_text)
    thresholds = _thresholds(conditions, handling.width)
    ruling = Ruling.together([ask.rule(calibrated, threshold) for ask, threshold in thresholds.items()])

    nothing = [None] * len(pending)
    keeps_belief = conditions[0].mark and calibrated.belief is not calibrated.probabilities
    is_predicted = handling.trust and route.group
    columns = zip(
        pending,
        conditions,
        calibrated.probabilities.tolist() if route.scaling else nothing,
        calibrated.top.tolist(),
        nothing if ruling.sets is None else _members(ruling.sets, calibrated, pending),
        nothing if ruling.automate is None else ruling.automate.tolist(),
        _predictions(calibrator, handling.model, calibrated.probabilities, pending) if is_predicted else nothing,
        calibrated.belief.tolist() if keeps_belief else nothing,
        strict=True,
    )
    for waiting, own, probabilities, top, members, automate, prediction, belief in columns:
        note: Note | None = own.note or ("level_not_fitted" if handling.trust and prediction is None else None)
        # By position, since keywords would cost a microsecond an answer.
        served = Served(
            waiting.given.name,
            waiting.answer,
            probabilities,
            top,
            own.group,
            own.scope,
            note,
            own.grants,
            members,
            automate,
            prediction,
            waiting.given.layers,
        )
        if own.mark:
            served.mark = own.mark
            served.belief = None if belief == probabilities else belief
        yield served


def _thresholds(conditions: list[Conditions], width: int) -> Mapping[Ask, float | Floats]:
    """For each ask, the threshold of all answers, or else a row (k,) for each."""
    row_of = {own: row for row, own in enumerate(dict.fromkeys(conditions))}
    if len(row_of) == 1:
        return conditions[0].thresholds
    rows = [row_of[own] for own in conditions]
    by_ask = {}
    for ask in conditions[0].thresholds:
        table = np.empty((len(row_of), width))
        for own, row in row_of.items():
            table[row] = own.thresholds[ask]
        by_ask[ask] = table[rows]
    return by_ask


def _members(sets: Bools, calibrated: Calibrated, pending: list[_Pending]) -> list[list[int]]:
    """Each answer's set, most probable first."""
    options = range(sets.shape[1])
    found = []
    for at, (inside, top) in enumerate(zip(sets.tolist(), calibrated.top.tolist(), strict=True)):
        inside[top] = False
        others = list(compress(options, inside))
        if len(others) > 1:
            _sort_by_belief(others, calibrated.belief[at].tolist(), pending[at])
        found.append([top, *others])
    return found


def _sort_by_belief(options: list[int], belief: list[float], waiting: _Pending) -> None:
    """Options that tie keep the upstream's order."""
    has_ties = len({belief[at] for at in options}) < len(options)
    if has_ties:
        names = waiting.answer.question.options
        listed_at = {name: place for place, name in enumerate(waiting.given.listed)}
        options.sort(key=lambda at: listed_at.get(names[at], len(listed_at)))
    options.sort(key=belief.__getitem__, reverse=True)


def _predictions(
    calibrator: Calibrator, model: str, probabilities: Floats, pending: list[_Pending]
) -> list[Prediction | None]:
    clues = [
        Clues(
            question=waiting.answer.question,
            state_length=waiting.case.state_length,
            embedding=waiting.case.embeddings.get(waiting.given.name),
            layers=waiting.given.layers,
        )
        for waiting in pending
    ]
    return predict(calibrator.probes_for(model), probabilities, clues)
