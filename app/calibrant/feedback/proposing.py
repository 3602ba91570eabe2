"""A recalibration with no I/O in it: from labels and the active file to a candidate, group by group.

A job that runs every night and keeps its best result would sooner or later keep a lucky one. So a group is fitted
again only when enough of its labels are new, and the 5% risk of a false bound is spent a share at a time.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from calibrant.calibration.file import CalibrationFile, GroupSpec, History
from calibrant.calibration.lookup import Calibrator, calibrator_from
from calibrant.calibration.merging import merged, overlaps, without_groups
from calibrant.calibration.suspensions import Suspension
from calibrant.calibration.trust import Embedder
from calibrant.evidence.columns import Evidence
from calibrant.evidence.counting import counted, settled
from calibrant.feedback.changes import last_changes, since
from calibrant.feedback.job_records import Recalibration
from calibrant.feedback.judging import Contest, Judgement, judge
from calibrant.feedback.traffic import Traffic
from calibrant.fitting.background import Background, Backgrounds
from calibrant.fitting.fit import assemble, prepared
from calibrant.fitting.group import FittedGroup, fit_group
from calibrant.fitting.grouping import Plan, plan_groups
from calibrant.fitting.segments import Precedent, gains_own_thresholds
from calibrant.monitoring.checks import GroupCheck, PromiseCheck, check
from calibrant.reports.comparison import Comparison, compare_parts
from calibrant.stats.risk import risk_of_attempt
from calibrant.store.attempts import Attempt
from calibrant.wire.jsontext import dumps
from calibrant.wire.traffic import TrafficKey

# A choice: with fewer new labels a fit would hardly change, and its share of the risk would be wasted.
_NEW_SHARE = 0.2


@dataclass(frozen=True)
class Situation:
    """All that a job reads. `evidence` is oldest first, and `attempts` are by the keys that a proposal gives them."""

    evidence: Evidence
    active: CalibrationFile | None
    suspensions: list[Suspension]
    attempts: Mapping[str, Attempt]
    traffic: Traffic
    unlabelled: Evidence | None = None


class Proposal(NamedTuple):
    """`file` is None if no group had enough new labels. If `better`, it holds only the changes that are."""

    file: CalibrationFile | None
    better: bool
    reason: str
    comparison: Comparison | None
    attempts: dict[str, Attempt]
    outdated: int


class _Occasion(NamedTuple):
    """A group that might be fitted. Its old one `must_go` if that is false, and its traffic `has_changed` since.

    `changes` has the last change of each of its segments that had one, and under None that of traffic with no segment.
    """

    plan: Plan
    evidence: Evidence
    background: Background
    must_go: bool
    has_changed: bool
    changes: dict[str | None, float]
    precedent: Precedent


class _Refit(NamedTuple):
    fitted: FittedGroup
    attempts: dict[str, Attempt]


def propose(situation: Situation, request: Recalibration, embedder: Embedder | None = None) -> Proposal:
    active = calibrator_from(situation.active) if situation.active else Calibrator()
    checks = list(check(situation.evidence, active))
    everything = counted(situation.evidence)
    changes = last_changes(everything, known_changes(situation.evidence, situation.suspensions, active, checks))
    evidence = prepared(everything.only(since(everything, changes)))
    outdated = int((~since(everything, changes)).sum())
    false_groups = _false_groups(situation, active, checks, changes)

    labelled = settled(situation.evidence)
    only_teach = (labelled.weight == 0) | ~since(labelled, changes)
    backgrounds = Backgrounds(Background(labelled.only(only_teach), situation.unlabelled))

    in_use = {*labelled.catalogue.segments, *(demand.traffic.segment for demand in situation.traffic.demands)}
    in_use |= {active.groups[name].segment for name in false_groups}

    refits = []
    for plan in plan_groups(evidence):
        own = evidence.take(plan.at)
        keys = own.distinct_traffic()
        must_go = any(_name_of(active, traffic) in false_groups for traffic in keys)
        has_changed = any(changes.get(traffic, 0) > _known_change(active, traffic) for traffic in keys)
        own_changes = _changes_in(keys, changes)
        precedent = _precedent(keys, active, in_use, false_groups)
        occasion = _Occasion(plan, own, backgrounds.like(own), must_go, has_changed, own_changes, precedent)
        if refit := _refit(occasion, situation.attempts, request):
            refits.append(refit)
    if not refits:
        reason = "not shown to be better: too few labels are new since the last fit; label more"
        return Proposal(None, False, reason, None, {}, outdated)

    groups = [refit.fitted for refit in refits]
    contests = [Contest(group, active, situation.traffic) for group in groups]
    judgements = [judge(contest, false_groups) for contest in contests]
    taken = _with_companions(groups, judgements, situation.active)
    lapsed = _reasked_before_changes(active, changes)
    fitted = assemble(evidence, taken or groups, request.decision_grade, embedder).file
    file = merged(situation.active and without_groups(situation.active, lapsed), fitted)
    reason = _reason(groups, judgements)
    if lapsed and not request.reask:
        reason += f"; {min(lapsed)} was asked about traffic that has since changed, and needs another reask"
    # An imported file goes whole, since a fitted one cannot hold its groups.
    is_imported = situation.active is not None and situation.active.calibrant is None
    if taken and is_imported and not false_groups and (lost := situation.traffic.loss(active, calibrator_from(file))):
        taken = []
        reason = f"not better: {lost.question} in {lost.language} would lose {lost.what}; label more of it"
    return Proposal(
        file=file,
        better=bool(taken),
        reason=reason,
        comparison=compare_parts([contest.on_unseen() for contest in contests]),
        attempts={key: attempt for refit in refits for key, attempt in refit.attempts.items()},
        outdated=outdated,
    )


def known_changes(
    evidence: Evidence, suspensions: list[Suspension], active: Calibrator, checks: list[GroupCheck]
) -> dict[TrafficKey, float]:
    """Those that earlier jobs found, and the start of each failure."""
    starts = {name: [group.history.changed_at] for name, group in active.groups.items() if group.history}
    for found in checks:
        starts.setdefault(found.group.name, []).append(found.failing_since)
    for suspension in suspensions:
        for group in active.groups.values():
            if suspension.digest == group.digest:
                starts.setdefault(group.name, []).append(suspension.details.since)
    changes = {}
    for traffic in evidence.catalogue.traffic:
        if start := max(filter(None, starts.get(_name_of(active, traffic) or "", ())), default=None):
            changes[traffic] = start
    return changes


def _false_groups(
    situation: Situation, active: Calibrator, checks: list[GroupCheck], changes: Mapping[TrafficKey, float]
) -> set[str]:
    """The active groups whose promises lapse: labels contradict them, or they were fitted on traffic that is gone."""
    by_evidence = [suspension for suspension in situation.suspensions if suspension.digest]
    false = {name for name, group in active.groups.items() if any(each.applies_to(group) for each in by_evidence)}
    for found in checks:
        # With no states to learn from, text would be lost for good, which takes surer evidence than this.
        can_be_refitted = not found.group.reads_text or found.evidence.has_words.any()
        is_contradicted = can_be_refitted and any(_is_contradicted(found, promise) for promise in found.promises)
        if found.failing_since or is_contradicted:
            false.add(found.group.name)
    for traffic, changed_at in changes.items():
        name = _name_of(active, traffic)
        if name and changed_at > _known_change(active, traffic):
            false.add(name)
    return false


def _reasked_before_changes(active: Calibrator, changes: Mapping[TrafficKey, float]) -> set[str]:
    """The names of those groups. Nothing tells a change of one model from a change of the tickets."""
    return {
        group.name
        for traffic, changed_at in changes.items()
        for model in active.models - {traffic.model}
        if (group := active.route(traffic._replace(model=model)).group) and group.was_reasked_before(changed_at)
    }


def _known_change(active: Calibrator, traffic: TrafficKey) -> float:
    """The last change in this traffic that its group was fitted after, or 0."""
    group = active.route(traffic).group
    return (group and group.history and group.history.changed_at) or 0


def _is_contradicted(found: GroupCheck, promise: PromiseCheck) -> bool:
    """A bound on errors is meant to hold for every fit, where coverage is an average over fits."""
    rate = promise.rate(found.evidence, found.unseen)
    if rate is None:
        return False
    return rate.low > promise.allowed if promise.ask.kind.automates else rate.verdict(promise.allowed) == "failing"


def _changes_in(keys: list[TrafficKey], changes: Mapping[TrafficKey, float]) -> dict[str | None, float]:
    """By segment, in the families of this traffic. A segment may have no label that counts since its change."""
    families = {key.family for key in keys}
    latest: dict[str | None, float] = {}
    for traffic, change in changes.items():
        if traffic.family in families:
            latest[traffic.segment] = max(change, latest.get(traffic.segment, 0))
    return latest


def _precedent(
    keys: list[TrafficKey], active: Calibrator, in_use: set[str | None], false_groups: set[str]
) -> Precedent:
    unsegmented = {key._replace(segment=None) for key in keys}
    old_groups = {group for key in unsegmented if (group := active.route(key).group)}
    return Precedent(
        segments=frozenset(segment for group in old_groups for segment in group.other_segments if segment in in_use),
        rest_has_changed=any(
            group.other_segments and (group.name in false_groups or (group.history and group.history.changed_at))
            for group in old_groups
        ),
        rest_has_borrowed=any(group.is_borrowed for group in old_groups),
    )


def _refit(occasion: _Occasion, attempts: Mapping[str, Attempt], request: Recalibration) -> _Refit | None:
    """None if too few of its labels are new. A job that activates nothing spends nothing, and always fits."""
    plan, evidence, background, must_go, has_changed, changes, precedent = occasion
    keys = [dumps([plan.model, question, tag]).decode() for question, tags in plan.serves.items() for tag in tags]
    earlier = [attempts[key] for key in keys if key in attempts]
    tried_through = max((attempt.through for attempt in earlier), default=-np.inf)
    is_new = evidence.decided_at > tried_through
    new_share = np.average(is_new, weights=evidence.say)
    if evidence.has_words.any() and not request.no_text:
        # Text learns as much from a doubtful answer's label as from any.
        new_share = max(new_share, is_new.mean())
    is_unattended = request.activates
    has_gain = new_share > 0 and plan.scope != "pooled" and gains_own_thresholds(evidence, precedent)
    if is_unattended and new_share < _NEW_SHARE and not (must_go or has_gain or request.reask):
        return None
    # Where no label has been tried on before, the history of this traffic starts afresh.
    starts_afresh = must_go and has_changed and new_share >= _NEW_SHARE
    number = 1 if starts_afresh else max((attempt.number for attempt in earlier), default=0) + 1
    if request.no_text:
        evidence = evidence.without_words()
    risk = risk_of_attempt(number)
    fitted = fit_group(plan, evidence, background, allow_reorder=request.allow_reorder, risk=risk, precedent=precedent)
    through = float(evidence.decided_at.max())
    taught = background.labelled.decided_at.max() if background.labelled and fitted.scalings.uses.text else through
    spec = _with_history(fitted, max(through, float(taught)), changes, is_reasked=bool(request.reask))
    return _Refit(replace(fitted, spec=spec), dict.fromkeys(keys, Attempt(number, through)) if is_unattended else {})


def _with_history(
    fitted: FittedGroup, through: float, changes: Mapping[str | None, float], *, is_reasked: bool
) -> GroupSpec:
    def history(segment: str | None, changed_at: float | None) -> History:
        oldest = float(fitted.evidence.decided_at[fitted.cohorts[segment].at].min(initial=through))
        return History(through=through, changed_at=changed_at, reasked_from=oldest if is_reasked else None)

    apart = fitted.spec.segments or {}
    segments = {
        name: cohort.model_copy(update={"history": history(name, changes.get(name))}) for name, cohort in apart.items()
    }
    of_rest = max((change for segment, change in changes.items() if segment not in apart), default=None)
    return fitted.spec.model_copy(update={"history": history(None, of_rest), "segments": segments or None})


def _with_companions(
    groups: list[FittedGroup], judgements: list[Judgement], active: CalibrationFile | None
) -> list[FittedGroup]:
    """The better groups, and those that share an old group with one: its promise was an average over all of them."""
    better = [group for group, judgement in zip(groups, judgements, strict=True) if judgement.better]
    old_groups = active.calibrant.groups if active and active.calibrant else []
    divided = [old for old in old_groups if any(overlaps(old, group.spec) for group in better)]
    return [
        group
        for group, judgement in zip(groups, judgements, strict=True)
        if judgement.better or any(overlaps(old, group.spec) for old in divided)
    ]


def _reason(groups: list[FittedGroup], judgements: list[Judgement]) -> str:
    """Of the first few groups that speak for the outcome."""
    is_better = any(judgement.better for judgement in judgements)
    said = [
        f"{group.spec.name} {judgement.why}"
        for group, judgement in zip(groups, judgements, strict=True)
        if judgement.better == is_better
    ]
    more = f"; and {len(said) - 3} more groups" if len(said) > 3 else ""
    return f"{'better' if is_better else 'not shown to be better'}: {'; '.join(said[:3])}{more}"


def _name_of(calibrator: Calibrator, traffic: TrafficKey) -> str | None:
    group = calibrator.route(traffic).group
    return group.name if group else None
