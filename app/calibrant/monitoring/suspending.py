"""Suspend the promises that labels show to fail, and lift a suspension once later labels earn the promise again."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from calibrant.calibration.lookup import Calibrator
from calibrant.calibration.suspensions import Details, Suspension
from calibrant.evidence.counting import counted
from calibrant.evidence.rankings import Rankings
from calibrant.monitoring.checks import GroupCheck, PromiseCheck
from calibrant.promises.kinds import topic_of
from calibrant.promises.promise import Promise, Topic
from calibrant.reports.evaluation import evaluate
from calibrant.stats.arrays import Bools
from calibrant.stats.betting import least_tolerance


class Steps(NamedTuple):
    """`revised` holds suspensions that stand, with new details."""

    made: list[Suspension]
    revised: list[Suspension]
    lifted: list[Suspension]


def next_steps(checks: Iterable[GroupCheck], calibrator: Calibrator, standing: list[Suspension]) -> Steps:
    steps = Steps([], [], [])
    by_digest: dict[str | None, dict[Topic, Suspension]] = {}
    for each in standing:
        if topic := topic_of(each.promise or ""):
            by_digest.setdefault(each.digest, {})[topic] = each
    for found in checks:
        suspended = by_digest.get(found.group.digest, {})
        for topic in dict.fromkeys([*(promise.ask.topic for promise in found.promises), *suspended]):
            own = [promise for promise in found.promises if promise.ask.topic == topic]
            failing = [promise for promise in own if promise.failing_since is not None]
            suspension = suspended.get(topic)
            if suspension is None:
                if failing:
                    steps.made.append(_suspension(found, failing[0], calibrator))
            elif own and not failing and all(_is_earned(found, promise, suspension) for promise in own):
                steps.lifted.append(suspension)
            else:
                meanwhile = _meanwhile(found, topic.kind, suspension.details.since, calibrator)
                if meanwhile != suspension.details.meanwhile:
                    details = suspension.details.model_copy(update={"meanwhile": meanwhile})
                    steps.revised.append(suspension._replace(details=details))
    return steps


def _suspension(found: GroupCheck, failing: PromiseCheck, calibrator: Calibrator) -> Suspension:
    kind, level, option = failing.ask
    topic = failing.ask.topic
    since = failing.failing_since or 0
    decided_at = found.evidence.decided_at
    is_since = found.judged & (decided_at >= since)
    if option is not None:
        is_since &= failing.tally.about
    title = topic.title(found.evidence.key_at(0).question.titles)
    failures = int(failing.tally.failed[is_since].sum())
    return Suspension(
        id=0,
        created_at=time.time(),
        origin="evidence",
        group=found.group.name,
        digest=found.group.digest,
        promise=topic.key,
        reason=f"{failures:,} of the last {is_since.sum():,} labels fail {title} {level}, too many for chance",
        details=Details(
            since=since,
            through=decided_at.max(),
            meanwhile=_meanwhile(found, kind, since, calibrator),
            serves=sorted(found.group.serves),
            segment=found.group.segment,
        ),
    )


def _meanwhile(found: GroupCheck, kind: type[Promise], since: float, calibrator: Calibrator) -> dict[float, float]:
    evidence = counted(found.evidence.only(found.judged & (found.evidence.decided_at >= since)))
    if not evidence:
        return {}
    rankings = Rankings(evidence)
    evaluate(evidence, lambda _: calibrator, also=[lambda treated: rankings.put(treated.block, treated.calibrated)])
    return kind.while_suspended(rankings.of(kind))


def _is_earned(found: GroupCheck, promise: PromiseCheck, suspension: Suspension) -> bool:
    """By the labels since it was suspended; or by all since it began to fail, as when those were corrected."""
    allowed = promise.allowed

    def holds(among: Bools, most_failed: float) -> bool:
        rate = promise.rate(found.evidence, among & found.judged)
        return rate is not None and rate.failed <= most_failed and rate.verdict(allowed) == "holding"

    is_later = found.evidence.decided_at > suspension.details.through
    is_since_failure = found.evidence.decided_at >= suspension.details.since
    return holds(is_later, allowed) or holds(is_since_failure, allowed + least_tolerance(allowed))
