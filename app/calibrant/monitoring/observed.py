"""Check the active calibration's promises against random labels."""

from collections.abc import Iterator

import numpy as np

from calibrant.calibration.groups import Group
from calibrant.calibration.lookup import Calibrator
from calibrant.fitting.sample import Sample, collect
from calibrant.monitoring.readings import Reading, to_json
from calibrant.reports.certainty import certainty
from calibrant.reports.evaluation import USUAL_LEVEL, Evaluation, by_group, evaluate
from calibrant.stats import betting
from calibrant.stats.arrays import Bools, Ints, first_of_each
from calibrant.stats.metrics import ece
from calibrant.store import calibrations, labels, watches
from calibrant.store.calibrations import Activation
from calibrant.store.database import Database
from calibrant.store.decisions import Where
from calibrant.store.labels import Selection
from calibrant.store.watches import LABELS, Watch
from calibrant.wire.labelled import CONTESTED

_MOST_LABELS = 100_000
_FEWEST_SHOWN = 20


def is_stale(database: Database, activation: Activation) -> bool:
    watch = watches.load(database, [LABELS]).get(LABELS)
    return not watch or (watch.activation_id, watch.state) != (activation.id, str(labels.version(database)))


def refresh(database: Database, activation: Activation) -> None:
    """Measure afresh, so that late labels, corrections and erasures need no special case."""
    version = labels.version(database)
    recent = labels.decision_from_end(database, _MOST_LABELS)
    where = Where(since=activation.activated_at, after=recent, calibration=activation.calibration_id)
    sample = collect(each for each in labels.labelled_answers(database, Selection(where)) if each.truth.random)
    found = observe(sample, calibrations.load(database, activation.calibration_id))
    watches.save(database, Watch(LABELS, activation.id, to_json(found), str(version)))


def observe(sample: Sample, calibration: Calibrator) -> list[Reading]:
    """`sample` holds random labels, oldest first."""
    evaluation = evaluate(sample.take(sample.gold != CONTESTED), lambda _: calibration)
    return [
        reading
        for group, part in by_group(evaluation)
        if len(part) >= _FEWEST_SHOWN
        for reading in _readings(group, part, len(calibration.groups))
    ]


def _readings(group: Group, part: Evaluation, groups: int) -> Iterator[Reading]:
    name, losses, kept = group.name, part.served.losses, slice(-betting.LABELS_KEPT, None)
    served = [detail.served for detail in part.sample.details]
    usual = (group.coverage.at_least(USUAL_LEVEL) or (0.0,))[0]
    asked = np.array([(each and each.coverage) or usual for each in served])
    asked[np.isnan(part.score)] = 0
    automated = np.array([each.max_error if each and each.automate else 0.0 for each in served])
    # By signal: each promise's level, the failure rate that it allows, its answers, and which of all answers failed.
    promises: dict[str, list[tuple[float, float, Ints, Bools]]] = {
        "coverage": [
            (level, 1 - level, at, part.score < threshold)
            for level, threshold in group.coverage.pairs
            if len(at := np.flatnonzero(asked == level))
        ],
        "automated_error": [
            (level, level, at, losses.accuracy == 0)
            for level, _ in group.max_error.pairs
            if len(at := np.flatnonzero(automated == level))
        ],
    }
    tests = groups * sum(map(len, promises.values()))

    def independent(at: Ints) -> Ints:
        return at[first_of_each(part.sample.item[at])]

    for signal, each in promises.items():
        alarms = []
        for level, allowed, at, failed in each:
            alarms.append(betting.fails_too_often(failed[independent(at)], allowed, tests))
            rate = failed[at][kept].mean()
            if len(at) >= _FEWEST_SHOWN and signal == "coverage":
                yield Reading("observed_coverage", name, str(level), float(1 - rate))
            elif len(at) >= _FEWEST_SHOWN:
                yield Reading("observed_automated_error", name, str(level), float(rate))
        if alarms:
            yield Reading("drift_alarm", name, signal, any(alarms))
    once = independent(np.arange(len(part)))
    yield Reading(
        "drift_alarm", name, "ece", betting.is_miscalibrated(losses.confidence[once], losses.proved[once], groups)
    )
    yield Reading("observed_ece", name, "", ece(losses.confidence[kept], losses.proved[kept]))
    yield Reading("observed_labels", name, "", len(losses.proved[kept]))
    audit = certainty(part.take(np.arange(len(part))[kept]))
    if audit and audit.high_band_loss_share is not None:
        yield Reading("high_band_loss_share", name, "", audit.high_band_loss_share)
