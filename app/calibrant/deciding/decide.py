"""Decide what each answer gets. Pure: it changes nothing that it is given.

Answers that are treated alike go through as one array, and get the same numbers as they would alone.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from calibrant.calibration.conditions import Conditions
from calibrant.calibration.lookup import Calibrator
from calibrant.calibration.trust import Clues, predict
from calibrant.deciding.case import Case, Given
from calibrant.promises.arrays import Calibrated, Ruling
from calibrant.stats.arrays import Bools, Floats
from calibrant.stats.phrases import Bags, bags_of
from calibrant.wire.answers import Answer
from calibrant.wire.served import Note, Prediction, Served
from calibrant.wire.traffic import TrafficKey


@dataclass(slots=True)
class _Pending:
    """An answer, and the place in its decision's results that waits for it."""

    case: Case
    given: Given
    answer: Answer
    conditions: Conditions
    results: list[Served]
    place: int


class _Batch(NamedTuple):
    """Answers of one shape, scaling and asks. `from_text` (n, k) is there if the scaling has a lexicon."""

    pending: list[_Pending]
    from_text: Floats | None = None


_UNDECIDED = Served("")


def decide(calibrator: Calibrator, cases: Sequence[Case]) -> list[list[Served]]:
    """For each case, its answers in their order."""
    decided = []
    alike: defaultdict[tuple[object, ...], list[_Pending]] = defaultdict(list)
    for case in cases:
        results = [_UNDECIDED] * len(case.answers)
        decided.append(results)
        for place, given in enumerate(case.answers):
            answer = given.answer
            if answer is None:
                results[place] = Served(given.name, note="not_calibratable", verbatim=given.verbatim)
                continue
            question = answer.question
            traffic = TrafficKey(case.model, question, case.language, case.segment)
            conditions = calibrator.conditions(traffic, case.asks.of(given.name))
            # Segments share a scaling, and so an array.
            handling = conditions.route.scaling, conditions.asks, case.asks.trust, case.model
            shape = len(question.options), question.ordered
            alike[handling, shape].append(_Pending(case, given, answer, conditions, results, place))

    # The questions of a batch mostly have the same states, whose phrases are then hashed once.
    hashed: dict[tuple[str, ...], Bags] = {}
    for pending in alike.values():
        for batch in _read(pending, hashed):
            for waiting, served in zip(batch.pending, _serve(calibrator, batch), strict=True):
                waiting.results[waiting.place] = served
    return decided


def _read(pending: list[_Pending], hashed: dict[tuple[str, ...], Bags]) -> Iterator[_Batch]:
    """A promise that was fitted with text is never made without it."""
    lexicon = pending[0].conditions.route.lexicon
    without_text = pending[0].conditions.without_text
    if not (lexicon and without_text):
        yield _Batch(pending)
        return
    texts = tuple(waiting.case.words for waiting in pending)
    if texts not in hashed:
        hashed[texts] = bags_of(texts)
    logits, is_understood = lexicon.weigh(hashed[texts])
    if understood := list(compress(pending, is_understood)):
        yield _Batch(understood, logits[is_understood])
    if len(understood) < len(pending):
        yield _Batch([replace(waiting, conditions=without_text) for waiting in compress(pending, ~is_understood)])


def _serve(calibrator: Calibrator, batch: _Batch) -> Iterator[Served]:
    pending, from_text = batch
    first = pending[0]
    route = first.conditions.route
    raw = np.array([waiting.answer.raw for waiting in pending], np.float64)
    raw_top = np.array([waiting.answer.top for waiting in pending])
    calibrated = route.calibrate(raw, raw_top, first.answer.question.ordered, from_text)
    thresholds = zip(first.conditions.asks, _thresholds(pending, raw.shape[1]), strict=True)
    ruling = Ruling.together([ask.rule(calibrated, threshold) for ask, threshold in thresholds])

    nothing = [None] * len(pending)
    keeps_belief = first.conditions.mark and calibrated.belief is not calibrated.probabilities
    trust = first.case.asks.trust
    columns = zip(
        pending,
        calibrated.probabilities.tolist() if route.scaling else nothing,
        calibrated.top.tolist(),
        nothing if ruling.sets is None else _members(ruling.sets, calibrated, pending),
        nothing if ruling.automate is None else ruling.automate.tolist(),
        _predictions(calibrator, calibrated.probabilities, pending) if trust and route.group else nothing,
        calibrated.belief.tolist() if keeps_belief else nothing,
        strict=True,
    )
    for waiting, probabilities, top, members, automate, prediction, belief in columns:
        own = waiting.conditions
        note: Note | None = own.note or ("level_not_fitted" if trust and prediction is None else None)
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


def _thresholds(pending: list[_Pending], width: int) -> Sequence[float | Floats]:
    """For each ask, the threshold of all answers, or else a row for each."""
    first = pending[0].conditions
    if all(waiting.conditions is first for waiting in pending):
        return first.thresholds
    by_ask = zip(*[waiting.conditions.thresholds for waiting in pending], strict=True)
    return [_as_rows(thresholds, width) for thresholds in by_ask]


def _as_rows(thresholds: Sequence[float | Floats], width: int) -> Floats:
    if np.ndarray not in map(type, thresholds):
        return np.array(thresholds)[:, None]
    rows = np.empty((len(thresholds), width))
    for at, threshold in enumerate(thresholds):
        rows[at] = threshold
    return rows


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


def _predictions(calibrator: Calibrator, probabilities: Floats, pending: list[_Pending]) -> list[Prediction | None]:
    clues = [
        Clues(
            question=waiting.answer.question,
            state_length=waiting.case.state_length,
            embedding=waiting.case.embeddings.get(waiting.given.name),
            layers=waiting.given.layers,
        )
        for waiting in pending
    ]
    return predict(calibrator.probes_for(pending[0].case.model), probabilities, clues)
