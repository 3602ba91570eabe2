"""Fit a candidate from the log, and judge whether it should replace the active calibration."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import bdtr

from calibrant.calibration.lookup import Calibration, calibration_from
from calibrant.embedding import load_embedder
from calibrant.errors import CalibrantError, Invalid
from calibrant.feedback import fairness, traffic
from calibrant.feedback.jobs import Recalibration
from calibrant.fitting.fit import fit
from calibrant.fitting.grouping import ITEMS_FOR_QUESTION
from calibrant.fitting.sample import Sample, collect
from calibrant.reports.comparison import Comparison, compare
from calibrant.reports.evaluation import LEVELS, USUAL_LEVEL, Evaluation, evaluate
from calibrant.stats.arrays import first_of_each
from calibrant.store import calibrations
from calibrant.store.database import Database
from calibrant.store.decisions import Logged, Reader, Where
from calibrant.store.jobs import Candidate
from calibrant.store.labels import Selection, labelled_answers
from calibrant.store.records import just_after
from calibrant.wire.labelled import CONTESTED, LabelledAnswer

_HELD_OUT_SHARE = 0.3
_FEWEST_RESTORED = 20
_HOW_TO_LABEL = "label the review queue, or upload a random or complete sample with ?sampling=random"


class Declined(CalibrantError):
    """The labels cannot carry a promise."""


@dataclass
class _Labels:
    """What is learnt in passing while the labels are read. `rows` are the decision ids of the answers kept."""

    rows: list[str] = field(default_factory=list)
    taken: set[tuple[str, str]] = field(default_factory=set)
    not_random: int = 0

    def keep(self, answers: Iterator[LabelledAnswer], models: set[str]) -> Iterator[LabelledAnswer]:
        for each in answers:
            if each.model not in models:
                continue
            self.not_random += not each.truth.random
            if each.truth.random:
                self.taken.add((each.item, each.name))
                if each.truth.gold != CONTESTED:
                    self.rows.append(each.row)
                    yield each._replace(served=None)


def recalibrate(database: Database, request: Recalibration, embedder: str | None) -> Candidate:
    """Raises Declined."""
    activation = calibrations.active(database)
    active = calibrations.load(database, activation.calibration_id)
    window = Where(since=time.time() - request.days * 86_400)
    recent = Reader(database, with_labels=False).page(window, traffic.RECENT_DECISIONS)
    models, labels = traffic.answering_models(recent), _Labels()
    answers = labelled_answers(database, Selection(window), states=bool(embedder))
    sample = collect(labels.keep(answers, models), texts=bool(embedder))
    _check_count(sample, labels, models, request)
    grade, encoder = request.decision_grade, load_embedder(embedder)
    try:
        file = fit(sample, allow_reorder=request.allow_reorder, decision_grade=grade, embedder=encoder).file
    except Invalid as error:
        raise Declined(str(error)) from None
    candidate = calibration_from(file)
    span = replace(window, after=labels.rows[0][:-1], before=just_after(labels.rows[-1]))
    if objection := fairness.objection(traffic.strata(database, span, sample, labels.taken, candidate)):
        raise Declined(
            f"the labels called random are not: {objection}. Label the rest of those tickets too, or shorten the "
            "window to leave them out and use the review queue"
        )
    seen = (
        calibrations.describe(database, activation.calibration_id).fitted_through if activation.calibration_id else None
    )
    trial = _trial(sample, labels.rows, seen, active, request)
    comparison = compare(*trial) if trial else None
    current = [each for each in recent if each.decision.model in models]
    better, reason = _judge(current, active, candidate, trial, comparison)
    return Candidate(
        calibrations.Checked(file.to_bytes(), "fitted", file.fitted_on),
        labels.rows[-1],
        comparison.model_dump_json() if comparison else "null",
        reason,
        activation.id if better and request.activate == "if-better" else None,
    )


def _check_count(sample: Sample, labels: _Labels, models: set[str], request: Recalibration) -> None:
    if sample.items < ITEMS_FOR_QUESTION:
        others = f" ({labels.not_random} other labels are no random sample)" if labels.not_random else ""
        raise Declined(
            f"too few random labels: {sample.items} items{others} in the last {request.days:g} days for the models now "
            f"answering ({', '.join(sorted(models)[:5]) or 'none'}), "
            f"and a fit needs {ITEMS_FOR_QUESTION}; {_HOW_TO_LABEL}"
        )


def _trial(
    sample: Sample, rows: list[str], seen: str | None, active: Calibration, request: Recalibration
) -> tuple[Evaluation, Evaluation] | None:
    """The active calibration, and one fitted on earlier items alone, on the latest items that neither saw."""
    firsts = first_of_each(sample.item)
    latest = [at for at in firsts[-max(1, round(_HELD_OUT_SHARE * len(firsts))) :] if rows[at] > (seen or "")]
    later = np.isin(sample.item, sample.item[latest])
    if not later.any():
        return None
    try:
        earlier = calibration_from(fit(sample.take(~later), allow_reorder=request.allow_reorder).file)
    except Invalid:
        return None
    return evaluate(sample.take(later), lambda _: active), evaluate(sample.take(later), lambda _: earlier)


def _judge(
    recent: list[Logged],
    active: Calibration,
    candidate: Calibration,
    trial: tuple[Evaluation, Evaluation] | None,
    comparison: Comparison | None,
) -> tuple[bool, str]:
    if lost := traffic.promise_lost(recent, active, candidate):
        return False, f"not better: {lost.question} in {lost.language} would lose {lost.what}; label more of it"
    if comparison and comparison.interval[0] > 0:
        return True, f"better: log loss is {comparison.nll_gain:.3f} lower on {comparison.items:,} later items"
    if gained := traffic.promise_lost(recent, candidate, active):
        return True, f"better: it gives {gained.what} to {gained.question} in {gained.language}, which has none"
    if trial and (group := _restored(*trial)):
        return True, f"better: it restores the coverage that {group} has lost"
    if not comparison:
        return False, "not shown to be better: too few labels are newer than the active calibration; label more"
    return False, f"not shown to be better on {comparison.items:,} later items; keep the active calibration"


def _restored(active: Evaluation, trial: Evaluation) -> str | None:
    """A group whose coverage is clearly short of its level under the active calibration, and not under the trial."""
    column = LEVELS.index(USUAL_LEVEL)
    for code, group in enumerate(active.groups):
        at = np.flatnonzero((active.group == code) & ~np.isnan(active.thresholds[:, column]))
        at = at[first_of_each(active.sample.item[at])]
        old, new = (
            bdtr(int((each.score[at] >= each.thresholds[at, column]).sum()), len(at), USUAL_LEVEL)
            for each in (active, trial)
        )
        if len(at) >= _FEWEST_RESTORED and old < 0.01 / len(active.groups) <= new:
            return group.name
    return None
