"""What calibrations do to labelled answers, one value an answer. Reports, alarms and comparisons all start here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from itertools import repeat
from typing import Any, Self

import numpy as np

from calibrant.calibration.groups import Group, Route
from calibrant.calibration.lookup import Calibrator
from calibrant.calibration.trust import Sources, predict
from calibrant.fitting.sample import Block, Outputs, Sample
from calibrant.stats import conformal
from calibrant.stats.arrays import Bools, Floats, Ints, pick, positions_by
from calibrant.stats.metrics import Losses
from calibrant.stats.scaling import Temperature

LEVELS = (0.8, 0.9, 0.95, 0.99)
USUAL_LEVEL = 0.9
ERROR_LEVELS = (0.01, 0.02, 0.05, 0.1, 0.2)
TEMPERATURES = (0.5, 1.0, 2.0, 4.0)
NO_GROUP = -1

CalibratorById = Callable[[int], Calibrator]


@dataclass(frozen=True)
class View:
    """The answers under one set of probabilities. `stated` is that of yes for a noul, else of the top option."""

    losses: Losses
    top: Ints
    stated: Floats
    happened: Floats

    @classmethod
    def empty(cls, count: int) -> Self:
        return cls(Losses.empty(count), np.zeros(count, np.int64), np.zeros(count), np.zeros(count))

    def put(self, block: Block, outputs: Outputs, is_noul: Bools) -> None:
        watched = np.where(is_noul, 1, outputs.top)
        self.losses.put(block.at, block.losses(outputs.probabilities, outputs.top))
        self.top[block.at] = outputs.top
        self.stated[block.at], self.happened[block.at] = pick(outputs.probabilities, watched), watched == block.gold

    def take(self, at: Ints | Bools) -> Self:
        return type(self)(self.losses.take(at), self.top[at], self.stated[at], self.happened[at])


@dataclass(frozen=True)
class Evaluation:
    """All arrays begin with the answer's axis, and hold NaN where there is no value.

    `group` is a position in `groups`. An answer is covered when its conformal `score` reaches a threshold; those in
    `thresholds`, and the `sizes`, are at LEVELS. `cuts` automate at ERROR_LEVELS, and `tempered` is the
    top probability at TEMPERATURES. `bucket` holds names, empty where there is none.
    """

    sample: Sample
    groups: list[Group]
    raw: View
    served: View
    is_noul: Bools
    group: Ints
    score: Floats
    thresholds: Floats
    sizes: Floats
    cuts: Floats
    tempered: Floats
    expected_error: Floats
    bucket: np.ndarray[tuple[int], np.dtype[np.object_]]

    def __len__(self) -> int:
        return len(self.sample)

    def take(self, at: Ints | Bools) -> Self:
        parts = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "groups"}
        taken: dict[str, Any] = {
            name: part[at] if isinstance(part, np.ndarray) else part.take(at) for name, part in parts.items()
        }
        return replace(self, **taken)


def evaluate(sample: Sample, calibration_of: CalibratorById) -> Evaluation:
    """`calibration_of` is given the id of the calibration that served an answer, or 0."""
    count = len(sample)
    routes, codes = _routes(sample, calibration_of)
    found = Evaluation(
        sample=sample,
        groups=list({id(route.group): route.group for _, _, route in routes if route.group}.values()),
        raw=View.empty(count),
        served=View.empty(count),
        is_noul=np.array([question.type == "noul" for question in sample.questions], np.bool_)[sample.question],
        group=np.full(count, NO_GROUP),
        score=np.full(count, np.nan),
        thresholds=np.full((count, len(LEVELS)), np.nan),
        sizes=np.full((count, len(LEVELS)), np.nan),
        cuts=np.full((count, len(ERROR_LEVELS)), np.nan),
        tempered=np.empty((count, len(TEMPERATURES))),
        expected_error=np.full(count, np.nan),
        bucket=np.full(count, "", np.object_),
    )
    places = {group: at for at, group in enumerate(found.groups)}
    for block in sample.blocks(codes):
        calibration, model, (scaling, group, _) = routes[codes[block.at[0]]]
        outputs = block.scaled(scaling)
        found.raw.put(block, block.scaled(None), found.is_noul[block.at])
        found.served.put(block, outputs, found.is_noul[block.at])
        for column, value in enumerate(TEMPERATURES):
            warmed = Temperature(value)(outputs.probabilities, outputs.top).probabilities
            found.tempered[block.at, column] = pick(warmed, outputs.top)
        if group:
            found.group[block.at] = places[group]
            _put_promises(found, block, outputs, group)
            _put_trust(found, block, outputs, calibration, model)
    return found


def by_group(evaluation: Evaluation) -> Iterator[tuple[Group, Evaluation]]:
    """For one calibration. An imported key may serve some answers with sets and others without, under one name."""
    with_sets_last = sorted(enumerate(evaluation.groups), key=lambda each: bool(each[1].coverage.pairs))
    named = {group.name: code for code, group in with_sets_last}
    codes = np.array([*(named[group.name] for group in evaluation.groups), NO_GROUP])[evaluation.group]
    for at in positions_by(codes):
        if (code := codes[at[0]]) != NO_GROUP:
            yield evaluation.groups[code], evaluation.take(at)


def _routes(sample: Sample, calibration_of: CalibratorById) -> tuple[list[tuple[Calibrator, str, Route]], Ints]:
    """The distinct ways in which answers are treated, and each answer's position among them."""
    known: dict[tuple[Calibrator, str, Route], int] = {}
    codes = np.zeros(len(sample), np.int64)
    for at in positions_by(sample.calibration, sample.model, sample.question, sample.language):
        first = at[0]
        calibration, model = calibration_of(int(sample.calibration[first])), sample.models[sample.model[first]]
        route = calibration.route(
            model, sample.questions[sample.question[first]], sample.languages[sample.language[first]]
        )
        codes[at] = known.setdefault((calibration, model, route), len(known))
    return list(known), codes


def _put_promises(found: Evaluation, block: Block, outputs: Outputs, group: Group) -> None:
    levels = group.ordered(block.levels)
    if group.coverage.pairs:
        found.score[block.at] = conformal.scores(outputs.belief, levels, outputs.top, block.gold)
    found.cuts[block.at] = [(group.max_error.at_most(level) or (0, np.nan))[1] for level in ERROR_LEVELS]
    for column, level in enumerate(LEVELS):
        if fitted := group.coverage.at_least(level):
            found.thresholds[block.at, column] = fitted[1]
            found.sizes[block.at, column] = conformal.members(outputs.belief, levels, outputs.top, fitted[1]).sum(
                axis=1
            )


def _put_trust(found: Evaluation, block: Block, outputs: Outputs, calibration: Calibrator, model: str) -> None:
    """What was served where the log has it, since a text embedding cannot be had again; else what would be."""
    if not (probes := calibration.probes.get(model)):
        return
    part = block.sample.take(block.at)
    details = part.details
    sources = map(Sources, part.state_length.tolist(), repeat(None), (detail.activations for detail in details))
    predictions = predict(probes, outputs.probabilities, dict(enumerate(sources)))
    for at, detail in enumerate(details):
        if detail.served and detail.served.trust and detail.served.expected_error is not None:
            predictions[at] = detail.served.expected_error, detail.served.trust
    places = block.at[list(predictions)]
    found.expected_error[places] = [expected for expected, _ in predictions.values()]
    found.bucket[places] = [bucket for _, bucket in predictions.values()]
