"""The JevOss method, for the keys that JevAlt reads: a temperature and a quantile by type and language."""

import math
from collections.abc import Iterator

import numpy as np

from calibrant.calibration.file import CalibrationFile
from calibrant.calibration.lookup import Imported
from calibrant.fitting.sample import Sample
from calibrant.stats.arrays import TINY, Bools, Ints, pick, positions_by, softmax
from calibrant.stats.conformal import rank
from calibrant.wire.questions import TYPES

MIN_GROUP = 150
LEVELS = (0.8, 0.9, 0.95, 0.99)
_COLDEST, _WARMEST = 0.25, 8.0


def fit_jevoss(sample: Sample) -> CalibrationFile:
    kinds = np.array([TYPES.index(question.type) for question in sample.questions])[sample.question]
    temperatures: dict[str, float] = {}
    known: dict[bytes, float] = {}
    for key, at in _groups(sample, kinds, np.ones(len(sample), np.bool_)):
        if (same := at.tobytes()) not in known:
            known[same] = _temperature(sample.take(at))
        temperatures[key] = known[same]
    warmed, misses = Imported(CalibrationFile(temperatures=temperatures)), np.empty(len(sample))
    for block in sample.blocks(kinds, sample.language):
        first = block.at[0]
        route = warmed.route("", sample.questions[sample.question[first]], sample.languages[sample.language[first]])
        misses[block.at] = 1 - pick(block.scaled(route.scaling).probabilities, block.gold)
    conformal = {}
    for key, at in _groups(sample, kinds, kinds != TYPES.index("noul")):
        rising = np.sort(misses[at])
        ranks = {level: rank(level, len(at)) for level in LEVELS}
        # Rounded up, since a reader compares without tolerance.
        conformal[key] = {
            str(level): math.ceil(rising[place - 1] * 1e6) / 1e6 for level, place in ranks.items() if place <= len(at)
        }
    return CalibrationFile(temperatures=temperatures, conformal=conformal, fitted_on=len(sample), min_group=MIN_GROUP)


def _groups(sample: Sample, kinds: Ints, among: Bools) -> Iterator[tuple[str, Ints]]:
    everything = np.flatnonzero(among)
    if len(everything):
        yield "default", everything
    for codes in ((kinds,), (kinds, sample.language)):
        for part in positions_by(*(code[everything] for code in codes)):
            if len(at := everything[part]) >= MIN_GROUP:
                yield ":".join((TYPES[kinds[at[0]]], sample.languages[sample.language[at[0]]])[: len(codes)]), at


def _temperature(sample: Sample) -> float:
    """Log loss is convex in 1 / T: Newton's method, falling back on bisection."""
    logs, observed = [], 0.0
    for block in sample.blocks():
        logs.append(np.log(np.maximum(block.raw, TINY)))
        observed += np.vdot(logs[-1], block.truth)
    low, high, inverse = 1 / _WARMEST, 1 / _COLDEST, 0.5
    for _ in range(60):
        slope, curve = -observed, TINY
        for part in logs:
            weighted = softmax(part * inverse) * part
            means = weighted.sum(axis=1)
            slope, curve = slope + means.sum(), curve + np.vdot(weighted, part) - means @ means
        low, high = (low, inverse) if slope > 0 else (inverse, high)
        step = inverse - slope / max(curve, TINY)
        previous, inverse = inverse, step if low <= step <= high else math.sqrt(low * high)
        if abs(inverse / previous - 1) < 1e-6:
            break
    return round(float(1 / inverse), 4)
