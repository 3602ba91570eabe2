"""A recalibration job: read the log once, propose, and give the result to be stored."""

import time
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from calibrant.calibration.file import read_file
from calibrant.calibration.lookup import Calibrator, calibrator_from
from calibrant.calibration.merging import with_baseline_of
from calibrant.calibration.rewording import rewordings
from calibrant.calibration.suspensions import Suspension
from calibrant.embedding import load_embedder
from calibrant.evidence.collect import collect
from calibrant.evidence.columns import Evidence
from calibrant.evidence.counting import WHY_NOT, counted, not_counted
from calibrant.feedback.changes import last_changes, since
from calibrant.feedback.export import Weights
from calibrant.feedback.job_records import Declined, Recalibration
from calibrant.feedback.proposing import Situation, known_changes, propose
from calibrant.feedback.randomness import without_skewed
from calibrant.feedback.traffic import Traffic, recent_traffic
from calibrant.fitting.grouping import ITEMS_FOR_QUESTION
from calibrant.fitting.wordings import changing_wordings
from calibrant.monitoring.checks import check
from calibrant.settings import UpstreamSettings
from calibrant.store import attempts, calibrations, reasked, suspensions
from calibrant.store.database import Database
from calibrant.store.decisions import Where
from calibrant.store.jobs import Candidate
from calibrant.store.labels import labelled_answers, unlabelled_answers
from calibrant.store.records import id_at

_DAY_SECONDS = 86_400
# Decisions that are searched for unlabelled answers. Older ones may be of traffic that has since changed.
_LATEST_UNLABELLED = 3000
_MOST_NAMED = 5
_HOW_TO_LABEL = "send the outcome of every ticket that people handle, or label the review queue"


class Means(NamedTuple):
    """What the process that runs a job has to work with. `tell` is given the job's progress in words."""

    embedder: str | None
    upstream: UpstreamSettings | None
    tell: Callable[[str], None]


class _Found(NamedTuple):
    """What a job is to fit on, and what it has to say of that."""

    evidence: Evidence
    unlabelled: Evidence | None
    remarks: list[str]


class _Log(NamedTuple):
    """The part of the log that a job reads, and what is in force."""

    database: Database
    window: Where
    traffic: Traffic
    active: Calibrator
    suspensions: list[Suspension]


def recalibrate(database: Database, request: Recalibration, means: Means) -> Candidate:
    """Raises Declined."""
    activation = calibrations.active(database)
    stored = activation.calibration_id
    file = read_file(calibrations.content(database, stored)) if stored else None
    active = calibrator_from(file) if file else Calibrator()
    if request.reask and file and not file.calibrant:
        raise Declined("the active file is imported, and cannot hold another model's groups; recalibrate first")
    window = Where(since=time.time() - request.days * _DAY_SECONDS)
    traffic = recent_traffic(database, window)
    standing = suspensions.standing(database, {group.digest for group in active.groups.values()})
    log = _Log(database, window, traffic, active, standing)
    found = _reasked(log, request.reask, request.days, means) if request.reask else _logged(log, request.days, means)
    evidence = found.evidence

    situation = Situation(evidence, file, standing, attempts.load(database), traffic, found.unlabelled)
    proposal = propose(situation, request, load_embedder(means.embedder))
    remarks = [f"{proposal.outdated:,} labels from before answers got worse are left out"] if proposal.outdated else []
    new = proposal.file
    if request.reask and new and file:
        new = with_baseline_of(file, new)
    # The job may just have fitted a new wording.
    in_force = calibrator_from(new) if new and proposal.better else active
    remarks += [*found.remarks, *rewordings(in_force, traffic.unseen_by(in_force))]
    remarks += islice(changing_wordings(evidence), _MOST_NAMED)
    if request.reask:
        reasked.forget_alias(database, request.reask)
    return Candidate(
        file=calibrations.Checked(new.to_bytes(), "fitted", new.fitted_on) if new else None,
        # Just past the newest decision, whose id begins with its time.
        through=id_at(counted(evidence).decided_at.max()) + "~",
        comparison=proposal.comparison.model_dump_json() if proposal.comparison else "null",
        reason=proposal.reason + "".join(f" ({remark})" for remark in remarks),
        replaces=activation.id if proposal.better and request.activates else None,
        attempts=proposal.attempts,
    )


def _logged(log: _Log, days: float, means: Means) -> _Found:
    """The answers of the models in use."""
    models = log.traffic.models_to_fit(log.active)
    answers = labelled_answers(log.database, log.window, states=True)
    evidence = collect((answer for answer in answers if answer.traffic.model in models), texts=bool(means.embedder))
    evidence, objections = without_skewed(log.database, evidence)
    reworded = rewordings(log.active, log.traffic.unseen_by(log.active))
    _check_count(evidence, [*objections, *reworded], log.traffic.answering, days)
    return _Found(evidence, collect(unlabelled_answers(log.database, log.window, _LATEST_UNLABELLED)), objections)


def _reasked(log: _Log, model: str, days: float, means: Means) -> _Found:
    """This model's answers to the states that others have answered, where their labels count and are current."""
    if means.upstream is None:
        raise Declined("no running service took the job, and this command has no upstream; give it --upstream URL")
    weights = Weights(answer for answer in labelled_answers(log.database, log.window) if answer.traffic.model != model)
    logged, objections = without_skewed(log.database, weights.evidence)
    if not logged:
        raise Declined(f"no model but {model} has labels in the last {days:g} days; recalibrate without reask")
    _check_count(logged, objections, set(logged.catalogue.models), days)
    known = known_changes(logged, log.suspensions, log.active, list(check(logged, log.active)))
    is_current = since(logged, last_changes(counted(logged), known))
    weights.evidence = replace(logged, weight=logged.weight * is_current)

    # Imported here, since its HTTP client would slow the start of every job.
    from calibrant.feedback.reasking import Reasking

    reasking = Reasking(log.database, model, means.upstream, means.tell)
    evidence = reasking.evidence(log.window, weights, texts=bool(means.embedder))
    if (items := counted(evidence).items) < ITEMS_FOR_QUESTION:
        raise Declined(f"{model} answered for {items} items, and a fit needs {ITEMS_FOR_QUESTION}; label more")
    others = [f"{model} answered as {name}" for name in evidence.catalogue.models[:_MOST_NAMED] if name != model]
    return _Found(evidence, None, [*objections, *reasking.remarks, *others])


def _check_count(evidence: Evidence, remarks: list[str], answering: set[str], days: float) -> None:
    codes = [code for code, model in enumerate(evidence.catalogue.models) if model in answering]
    own = evidence.only(np.isin(evidence.model, codes))
    items = counted(own).items
    if items >= ITEMS_FOR_QUESTION:
        return
    others = [f"{count:,} labels do not count, since {WHY_NOT[why]}" for why, count in not_counted(own).items()]
    models = ", ".join(sorted(answering)[:_MOST_NAMED]) or "none"
    raise Declined(
        f"too few labels count: {items} items in the last {days:g} days for the models now answering ({models}), "
        f"and a fit needs {ITEMS_FOR_QUESTION}{''.join(f' ({each})' for each in (*others, *remarks))}; "
        f"{_HOW_TO_LABEL}"
    )
