"""The JevOss method, for the keys that JevAlt reads: a temperature and a quantile by type and language."""

import math
from collections.abc import Iterator

import numpy as np

from calibrant.calibration.file import CalibrationFile
from calibrant.calibration.lookup import Imported
from calibrant.evidence.columns import Evidence
from calibrant.stats.arrays import TINY, Bools, Floats, Ints, pick, positions_by, softmax
from calibrant.stats.conformal import rank
from calibrant.wire.labelled import OUTSIDE
from calibrant.wire.questions import TYPES

# JevOss's own: the smallest group, the levels, the range of temperatures and the decimals that it writes.
MIN_GROUP = 150
LEVELS = (0.8, 0.9, 0.95, 0.99)
_COLDEST = 0.25
_WARMEST = 8.0
_TEMPERATURE_DECIMALS = 4
_QUANTILE_STEPS = 1e6
# The search starts at a temperature that is usual for these models, and ends well inside the decimals written.
_FIRST_GUESS = 2.0
_TOLERANCE = 1e-6
_MOST_STEPS = 60


def fit_jevoss(evidence: Evidence) -> CalibrationFile:
    temperatures = _temperatures(evidence)
    misses = _misses(evidence, temperatures)
    is_noul = evidence.question_type == TYPES.index("noul")
    conformal = {key: _quantiles(misses[at]) for key, at in _groups(evidence, among=~is_noul)}
    return CalibrationFile(temperatures=temperatures, conformal=conformal, fitted_on=len(evidence), min_group=MIN_GROUP)


def _groups(evidence: Evidence, among: Bools) -> Iterator[tuple[str, Ints]]:
    """Each key with its answers: `default`, then the types, then each type by language."""
    answers = np.flatnonzero(among)
    if len(answers):
        yield "default", answers
    question_type = evidence.question_type[answers]
    for part in positions_by(question_type):
        if len(part) >= MIN_GROUP:
            yield evidence.key_at(answers[part[0]]).question.type, answers[part]
    for part in positions_by(question_type, evidence.language[answers]):
        if len(part) >= MIN_GROUP:
            traffic = evidence.key_at(answers[part[0]])
            yield f"{traffic.question.type}:{traffic.language}", answers[part]


def _temperatures(evidence: Evidence) -> dict[str, float]:
    temperatures = {}
    # Several keys often hold the very same answers.
    by_answers: dict[bytes, float] = {}
    for key, at in _groups(evidence, among=np.ones(len(evidence), np.bool_)):
        answers = at.tobytes()
        if answers not in by_answers:
            by_answers[answers] = _temperature(evidence.take(at))
        temperatures[key] = by_answers[answers]
    return temperatures


def _misses(evidence: Evidence, temperatures: dict[str, float]) -> Floats:
    """One minus the truth's probability (n,), at the temperature that a reader would look up."""
    reader = Imported(CalibrationFile(temperatures=temperatures))
    misses = np.empty(len(evidence))
    for block in evidence.blocks(evidence.question_type, evidence.language):
        scaling = reader.route(evidence.key_at(block.at[0])).scaling
        on_truth = pick(block.under(scaling).probabilities, np.maximum(block.gold, 0))
        misses[block.at] = np.where(block.gold == OUTSIDE, np.inf, 1 - on_truth)
    return misses


def _quantiles(misses: Floats) -> dict[str, float]:
    rising = np.sort(misses)
    quantiles = {}
    for level in LEVELS:
        place = rank(level, len(rising))
        if place <= len(rising) and rising[place - 1] <= 1:
            # Rounded up, since a reader compares without tolerance.
            quantiles[str(level)] = math.ceil(rising[place - 1] * _QUANTILE_STEPS) / _QUANTILE_STEPS
    return quantiles


def _temperature(evidence: Evidence) -> float:
    """Log loss is convex in the sharpness 1 / T: Newton's method, falling back on bisection."""
    logits_by_block = []
    on_truth = 0.0
    for block in evidence.only(evidence.gold != OUTSIDE).blocks():
        logits = np.log(np.maximum(block.raw, TINY))
        logits_by_block.append(logits)
        on_truth += np.vdot(logits, block.truth)

    low = 1 / _WARMEST
    high = 1 / _COLDEST
    sharpness = 1 / _FIRST_GUESS
    for _ in range(_MOST_STEPS):
        slope = -on_truth
        curvature = TINY
        for logits in logits_by_block:
            weighted = softmax(logits * sharpness) * logits
            means = weighted.sum(axis=1)
            slope += means.sum()
            curvature = curvature + np.vdot(weighted, logits) - means @ means
        if slope > 0:
            high = sharpness
        else:
            low = sharpness
        previous = sharpness
        newton = sharpness - slope / max(curvature, TINY)
        sharpness = newton if low <= newton <= high else math.sqrt(low * high)
        if abs(sharpness / previous - 1) < _TOLERANCE:
            break
    return round(float(1 / sharpness), _TEMPERATURE_DECIMALS)
