"""Decide what each answer gets. Pure: it changes nothing that it is given.

Answers that are treated alike go through as one array, and get the same numbers as they would alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import compress
from typing import NamedTuple

import numpy as np

from calibrant.calibration.groups import Route
from calibrant.calibration.lookup import Calibrator
from calibrant.calibration.trust import Clues, predict
from calibrant.deciding.case import Case, Given
from calibrant.promises.arrays import Calibrated, Ruling
from calibrant.promises.asks import Asks
from calibrant.stats.arrays import Floats
from calibrant.stats.phrases import Bags, bags_of
from calibrant.wire.answers import Answer
from calibrant.wire.served import Note, Prediction, Served
from calibrant.wire.traffic import TrafficKey


class _Handling(NamedTuple):
    """All that answers must have in common to share an array."""

    route: Route
    model: str
    width: int
    ordered: int
    asks: Asks


@dataclass(slots=True)
class _Pending:
    """An answer, and the place in its decision's results that waits for it."""

    case: Case
    given: Given
    answer: Answer
    results: list[Served]
    place: int


class _Batch(NamedTuple):
    """`from_text` (n, k) is there if the route has a lexicon."""

    handling: _Handling
    pending: list[_Pending]
    from_text: Floats | None = None


_UNDECIDED = Served("")


def decide(calibrator: Calibrator, cases: Sequence[Case]) -> list[list[Served]]:
    """For each case, its answers in their order."""
    decided = []
    by_traffic: dict[tuple[TrafficKey, Asks], list[_Pending]] = {}
    for case in cases:
        results = [_UNDECIDED] * len(case.answers)
        decided.append(results)
        for place, given in enumerate(case.answers):
            if answer := given.answer:
                traffic = TrafficKey(case.model, answer.question, case.language)
                by_traffic.setdefault((traffic, case.asks), []).append(_Pending(case, given, answer, results, place))
            else:
                results[place] = Served(given.name, note="not_calibratable", verbatim=given.verbatim)

    alike: dict[_Handling, list[_Pending]] = {}
    for (traffic, asks), pending in by_traffic.items():
        question = traffic.question
        handling = _Handling(calibrator.route(traffic), traffic.model, len(question.options), question.ordered, asks)
        alike.setdefault(handling, []).extend(pending)
    # The questions of a batch mostly have the same states, whose phrases are then hashed once.
    hashed: dict[tuple[str, ...], Bags] = {}
    for handling, pending in alike.items():
        for batch in _read(_Batch(handling, pending), hashed):
            for waiting, served in zip(batch.pending, _serve(calibrator, batch), strict=True):
                waiting.results[waiting.place] = served
    return decided


def _read(batch: _Batch, hashed: dict[tuple[str, ...], Bags]) -> Iterator[_Batch]:
    """A promise that was fitted with text is never made without it."""
    handling, pending, _ = batch
    route = handling.route
    if not (route.lexicon and route.without_text):
        yield batch
        return
    texts = tuple(waiting.case.words for waiting in pending)
    if texts not in hashed:
        hashed[texts] = bags_of(texts)
    logits, is_understood = route.lexicon.weigh(hashed[texts])
    if understood := list(compress(pending, is_understood)):
        yield _Batch(handling, understood, logits[is_understood])
    if len(understood) < len(pending):
        yield _Batch(handling._replace(route=route.without_text), list(compress(pending, ~is_understood)))


def _serve(calibrator: Calibrator, batch: _Batch) -> Iterator[Served]:
    handling, pending, from_text = batch
    route = handling.route
    asks = handling.asks
    raw = np.array([waiting.answer.raw for waiting in pending], np.float64)
    raw_top = np.array([waiting.answer.top for waiting in pending])
    calibrated = route.calibrate(raw, raw_top, handling.ordered, from_text)
    rulings = {ask.kind: route.decide(calibrated, ask) for ask in asks.promises}

    grants = {kind.name: ruling.grant for kind, ruling in rulings.items()}
    all_made = all(ruling.grant.made or kind in route.silent_on for kind, ruling in rulings.items())
    is_suspended = any(route.meanwhile(ask) and ask.kind not in route.silent_on for ask in asks.promises)
    shortfall: Note = "suspended" if is_suspended else "level_not_fitted"
    group = route.group.name if route.group else None
    scope = route.group.scope if route.group else None
    mark = route.group.mark if route.group else None
    nothing = [None] * len(pending)
    columns = zip(
        pending,
        calibrated.probabilities.tolist() if route.scaling else nothing,
        calibrated.top.tolist(),
        _members(list(rulings.values()), calibrated, pending) or nothing,
        _automate(list(rulings.values())) or nothing,
        _predictions(calibrator, handling, calibrated.probabilities, pending) or nothing,
        calibrated.belief.tolist() if mark and calibrated.belief is not calibrated.probabilities else nothing,
        strict=True,
    )
    for waiting, probabilities, top, members, automate, prediction, belief in columns:
        got_everything = all_made and (prediction is not None or not asks.trust)
        note: Note | None = route.note or (None if got_everything else shortfall)
        name = waiting.given.name
        answer = waiting.answer
        layers = waiting.given.layers
        # By position, since keywords would cost a microsecond an answer.
        served = Served(
            name, answer, probabilities, top, group, scope, note, grants, members, automate, prediction, layers
        )
        if mark:
            served.mark = mark
            served.belief = None if belief == probabilities else belief
        yield served


def _automate(rulings: list[Ruling]) -> list[bool] | None:
    """An answer is automated only if every promise with a say allows it."""
    allowed = [ruling.automate for ruling in rulings if ruling.automate is not None]
    return reduce(np.logical_and, allowed).tolist() if allowed else None


def _members(rulings: list[Ruling], calibrated: Calibrated, pending: list[_Pending]) -> list[list[int]] | None:
    """Each answer's set: every option that any promise needs in it, most probable first."""
    needed = [ruling.sets for ruling in rulings if ruling.sets is not None]
    if not needed:
        return None
    sets = reduce(np.logical_or, needed)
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
    calibrator: Calibrator, handling: _Handling, probabilities: Floats, pending: list[_Pending]
) -> list[Prediction | None] | None:
    if not (handling.asks.trust and handling.route.group):
        return None
    clues = [
        Clues(
            question=waiting.answer.question.key,
            state_length=waiting.case.state_length,
            embedding=waiting.case.embeddings.get(waiting.given.name),
            layers=waiting.given.layers,
        )
        for waiting in pending
    ]
    return predict(calibrator.probes_for(handling.model), probabilities, clues)
