"""Check the active calibration's promises against the labels that count."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from calibrant.calibration.groups import Group
from calibrant.calibration.lookup import Calibrator
from calibrant.evidence.collect import collect
from calibrant.evidence.columns import Evidence
from calibrant.evidence.counting import counted, counting
from calibrant.monitoring.readings import Reading, observed_series, to_json
from calibrant.promises.arrays import Fate
from calibrant.promises.asks import Ask, every_ask
from calibrant.promises.kinds import KINDS
from calibrant.reports.certainty import CertaintyAudit
from calibrant.reports.evaluation import Evaluation, by_group, evaluate
from calibrant.stats import betting
from calibrant.stats.arrays import Bools, Ints, first_of_each
from calibrant.stats.metrics import ece
from calibrant.store import calibrations, labels, watches
from calibrant.store.calibrations import Activation
from calibrant.store.database import Database
from calibrant.store.decisions import Where
from calibrant.store.watches import LABELS, Watch

_MOST_LABELS = 100_000
# A choice: a rate from fewer labels is mostly noise.
_FEWEST_SHOWN = 20
_RECENT = slice(-betting.LABELS_KEPT, None)


class _Record(NamedTuple):
    """A promise at one level, and for each answer (n,) that it was about, its item and whether it failed."""

    ask: Ask
    items: Ints
    failed: Bools


def is_stale(database: Database, activation: Activation) -> bool:
    watch = watches.load(database, [LABELS]).get(LABELS)
    return not watch or (watch.activation_id, watch.state) != (activation.id, str(labels.version(database)))


def refresh(database: Database, activation: Activation) -> None:
    """Measure afresh, so that late labels, corrections and erasures need no special case."""
    version = labels.version(database)
    recent = labels.decision_from_end(database, _MOST_LABELS)
    where = Where(since=activation.activated_at, after=recent, calibration=activation.calibration_id)
    evidence = collect(counting(labels.labelled_answers(database, where)))
    readings = observe(evidence, calibrations.load(database, activation.calibration_id))
    watches.save(database, Watch(LABELS, activation.id, to_json(readings), str(version)))


def observe(evidence: Evidence, calibrator: Calibrator) -> list[Reading]:
    """`evidence` is oldest first."""
    usual_asks = every_ask(lambda kind: (kind.usual_level,) if kind.usual_level else ())
    group_count = len(calibrator.groups)
    readings: list[Reading] = []
    for group, own in by_group(counted(evidence), calibrator):
        if len(own) >= _FEWEST_SHOWN:
            evaluation = evaluate(own, lambda _: calibrator, usual_asks)
            readings += _on_promises(group.name, list(_records(group, evaluation)), group_count)
            readings += _on_probabilities(group.name, evaluation, group_count)
            readings += _on_certainty(group.name, own.take(_RECENT), calibrator)
    return readings


def _records(group: Group, evaluation: Evaluation) -> Iterator[_Record]:
    """Promises are judged as they were served. Where none was, the usual one is judged as it would have been."""
    evidence = evaluation.evidence
    as_served = Fate(
        top=evaluation.served.top,
        gold=evidence.gold,
        in_set=evidence.treated(lambda treatment: treatment.in_set, np.bool_),
        automated=evidence.treated(lambda treatment: bool(treatment.automate), np.bool_),
    )
    for kind in KINDS.values():
        levels = evidence.promised(kind.name)
        about, failed = kind.judge(as_served)
        for ask, outcomes in evaluation.outcomes.items():
            if ask.kind is kind and (usual := group.threshold_for(ask)):
                stands_in = np.isnan(levels) & outcomes.made
                levels = np.where(stands_in, usual.level, levels)
                about = np.where(stands_in, outcomes.about, about)
                failed = np.where(stands_in, outcomes.failed, failed)
        for threshold in group.promise(kind).thresholds:
            at_level = about & (levels == threshold.level)
            if at_level.any():
                yield _Record(Ask(kind, threshold.level), evidence.item[at_level], failed[at_level])


def _on_promises(group: str, records: list[_Record], group_count: int) -> Iterator[Reading]:
    tests = group_count * len(records)
    for kind in KINDS.values():
        alarms = []
        for ask, items, failed in records:
            if ask.kind is not kind:
                continue
            once_an_item = failed[first_of_each(items)]
            alarms.append(betting.fails_too_often(once_an_item, kind.failure_rate(ask.level), tests))
            if len(failed) >= _FEWEST_SHOWN:
                reached = kind.level_reached(float(failed[_RECENT].mean()))
                yield Reading(observed_series(kind), group, str(ask.level), reached)
        if alarms:
            yield Reading("drift_alarm", group, kind.words.signal, any(alarms))


def _on_probabilities(group: str, evaluation: Evaluation, group_count: int) -> Iterator[Reading]:
    confidence = evaluation.served.losses.confidence
    proved = evaluation.served.losses.proved
    once = first_of_each(evaluation.evidence.item)
    yield Reading("drift_alarm", group, "ece", betting.is_miscalibrated(confidence[once], proved[once], group_count))
    yield Reading("observed_ece", group, "", ece(confidence[_RECENT], proved[_RECENT]))
    yield Reading("observed_labels", group, "", len(proved[_RECENT]))


def _on_certainty(group: str, evidence: Evidence, calibrator: Calibrator) -> Iterator[Reading]:
    audit = CertaintyAudit(len(evidence))
    certainty = audit.figures(evaluate(evidence, lambda _: calibrator, also=[audit.put]))
    if certainty and certainty.high_band_loss_share is not None:
        yield Reading("high_band_loss_share", group, "", certainty.high_band_loss_share)
