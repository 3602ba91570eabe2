"""Read the labels, act on what they show, and store the figures for every worker."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from calibrant.calibration.lookup import Calibrator
from calibrant.evidence.collect import collect
from calibrant.evidence.columns import Evidence
from calibrant.monitoring.checks import GroupCheck, check
from calibrant.monitoring.progress import outcomes_json
from calibrant.monitoring.readings import THIN_AUDIT, Reading, bound_series, observed_series, to_json
from calibrant.monitoring.suspending import next_steps
from calibrant.reports.certainty import CertaintyAudit
from calibrant.reports.evaluation import evaluate
from calibrant.reports.promises import is_audit_too_thin
from calibrant.reports.report import ReportOptions, report
from calibrant.stats import betting
from calibrant.stats.arrays import Bools, first_of_each
from calibrant.stats.metrics import ece
from calibrant.store import calibrations, labels, suspensions, watches
from calibrant.store.calibrations import Activation
from calibrant.store.database import Database
from calibrant.store.decisions import Where
from calibrant.store.watches import ALL_LABELS, NEWEST_LABELS, Watch
from calibrant.wire.jsontext import plain
from calibrant.wire.labelled import CONTESTED

# The newest labels are read first, in a fraction of a second. The longer read is for groups with little traffic.
_LABELS_READ = {NEWEST_LABELS: labels.READ_AT_A_GLANCE, ALL_LABELS: 100_000}
# Choices: a rate from fewer labels is mostly noise; and with fewer among the newest, a group waits for the longer read.
_FEWEST_SHOWN = 20
_FEWEST_AMONG_NEWEST = 500
_LONGEST_OPTION = 200
# With more of the labels missing, those that came could look miscalibrated by half the gap that matters.
_NEARLY_NONE_MISSING = betting.SMALLEST_GAP / 2


def is_stale(database: Database, activation: Activation, watch_key: str) -> bool:
    version = labels.version(database)
    first, last = version
    if not last:
        return False
    if watch_key == ALL_LABELS and last - first < _LABELS_READ[NEWEST_LABELS]:
        return False
    watch = watches.load(database, [watch_key]).get(watch_key)
    return not watch or (watch.activation_id, watch.state) != (activation.id, str(version))


def refresh(database: Database, activation: Activation, watch_key: str) -> None:
    """Measure afresh, so that late labels, corrections and erasures need no special case."""
    version = labels.version(database)
    label_count = labels.count_through(database, version[1])
    start = labels.decision_from_end(database, _LABELS_READ[watch_key])
    older_labels = max(version[1] - version[0] - _LABELS_READ[watch_key], 1) if start else 0
    evidence = collect(labels.labelled_answers(database, Where(after=start)))
    calibrator = calibrations.load(database, activation.calibration_id)
    checks = list(check(evidence, calibrator, calibration=activation.calibration_id, older_labels=older_labels))
    if start and watch_key == NEWEST_LABELS:
        checks = [each for each in checks if each.failing_since or _has_enough(each)]

    standing = suspensions.standing(database, {group.digest for group in calibrator.groups.values()})
    steps = next_steps(checks, calibrator, standing)
    for suspension in steps.made:
        suspensions.add(database, suspension)
    for suspension in steps.revised:
        suspensions.revise(database, suspension.id, suspension.details)
    if steps.lifted:
        suspensions.lift(database, [suspension.id for suspension in steps.lifted])
    readings = [reading for each in checks for reading in readings_of(each, calibrator)]

    def keep(key: str, figures: str) -> None:
        watches.save_on_labels(database, Watch(key, activation.id, figures, str(version)), version[1], label_count)

    if watch_key == ALL_LABELS or not start:
        keep(watches.OUTCOMES, outcomes_json(evidence))
    keep(watch_key, to_json(readings))
    if watch_key == ALL_LABELS and not start:
        # The labels are at hand, and to read them is most of a report's work.
        found = report(evidence, cache(partial(calibrations.load, database)), ReportOptions(raw_apart=True))
        keep(watches.REPORT, found.model_dump_json())
    elif watch_key == ALL_LABELS:
        watches.drop(database, watches.REPORT)


def _has_enough(found: GroupCheck) -> bool:
    about_options = [each.tally.about.sum() for each in found.promises if each.ask.kind.is_about_option]
    return bool(min([len(found.evidence), *about_options]) >= _FEWEST_AMONG_NEWEST)


def readings_of(found: GroupCheck, calibrator: Calibrator) -> Iterator[Reading]:
    """On the latest labels that count and that the group was not fitted on."""
    evidence = found.evidence
    name = found.group.name
    is_unseen = found.unseen & (evidence.weight > 0) & (evidence.gold != CONTESTED)
    is_recent = _latest(is_unseen, is_unseen)
    is_shown = is_recent.sum() >= _FEWEST_SHOWN
    for promise in found.promises:
        kind, level, position = promise.ask
        among = is_recent
        option = ""
        if position is not None:
            among = _latest(is_unseen, is_unseen & promise.tally.about)
            option = plain(evidence.key_at(0).question.options[position][:_LONGEST_OPTION])
            is_thin = is_audit_too_thin(promise.ask, promise.tally.about, among, evidence)
            yield Reading(THIN_AUDIT, name, str(level), is_thin, option)
        rate = promise.rate(evidence, among)
        if rate and rate.labels >= _FEWEST_SHOWN:
            yield Reading(observed_series(kind), name, str(level), kind.level_reached(rate.failed), option)
            yield Reading(bound_series(kind, "fewest"), name, str(level), rate.low, option)
            yield Reading(bound_series(kind, "most"), name, str(level), rate.high, option)
        elif is_shown:
            yield Reading("unmeasured", name, kind.name, 1, option)
    if not is_shown:
        return
    yield from _on_probabilities(found, is_unseen, is_recent, len(calibrator.groups))
    yield from _on_certainty(name, evidence.take(is_recent), calibrator)


def _latest(among: Bools, counted: Bools) -> Bools:
    """Those that go back as far as the last few thousand of the `counted` ones."""
    latest: Bools = among & (np.cumsum(counted[::-1])[::-1] <= betting.LABELS_KEPT)
    return latest


def _on_probabilities(found: GroupCheck, is_unseen: Bools, is_recent: Bools, group_count: int) -> Iterator[Reading]:
    name = found.group.name
    evidence = found.evidence
    confidence = found.evaluation.served.losses.confidence
    proved = found.evaluation.served.losses.proved
    # Whom an answer reaches depends on its confidence alone, so the test needs no weights; but it needs every label.
    once = np.flatnonzero(is_unseen)[first_of_each(evidence.item[is_unseen])]
    is_whole = evidence.missing[is_recent].sum() <= _NEARLY_NONE_MISSING * evidence.weight[is_recent].sum()
    alarm = bool(is_whole) and betting.is_miscalibrated(confidence[once], proved[once], group_count)
    yield Reading("drift_alarm", name, "ece", alarm)
    yield Reading("observed_ece", name, "", ece(confidence[is_recent], proved[is_recent], evidence.weight[is_recent]))
    yield Reading("observed_labels", name, "", int(is_recent.sum()))


def _on_certainty(group: str, evidence: Evidence, calibrator: Calibrator) -> Iterator[Reading]:
    audit = CertaintyAudit(len(evidence))
    certainty = audit.figures(evaluate(evidence, lambda _: calibrator, also=[audit.put]))
    if certainty and certainty.high_band_loss_share is not None:
        yield Reading("high_band_loss_share", group, "", certainty.high_band_loss_share)
