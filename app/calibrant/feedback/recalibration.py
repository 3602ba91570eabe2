"""Fit a candidate from the log, and compare it with the active calibration."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from calibrant.calibration.lookup import calibrator_from
from calibrant.embedding import load_embedder
from calibrant.errors import CalibrantError, Invalid
from calibrant.feedback.changes import since_last_change
from calibrant.feedback.jobs import Recalibration
from calibrant.feedback.judging import judge
from calibrant.feedback.randomness import objection, strata_of
from calibrant.feedback.traffic import recent_traffic
from calibrant.fitting.fit import fit
from calibrant.fitting.grouping import ITEMS_FOR_QUESTION
from calibrant.fitting.sample import Sample, collect
from calibrant.reports.comparison import compare
from calibrant.reports.evaluation import Evaluation, evaluate
from calibrant.stats.arrays import Bools, first_of_each
from calibrant.store import calibrations
from calibrant.store.database import Database
from calibrant.store.decisions import Where
from calibrant.store.jobs import Candidate
from calibrant.store.labels import Selection, labelled_answers
from calibrant.wire.labelled import CONTESTED, LabelledAnswer

_HELD_OUT_SHARE = 0.3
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
    traffic, labels = recent_traffic(database, window), _Labels()
    answers = labelled_answers(database, Selection(window), states=bool(embedder))
    everything = collect(labels.keep(answers, traffic.models_to_fit(active)), texts=bool(embedder))
    current = since_last_change(everything)
    sample, rows = everything.take(current), list(compress(labels.rows, current))
    outdated = len(everything) - len(sample)
    remark = f" ({outdated:,} labels from before answers got worse are left out)" if outdated else ""
    _check_count(sample, labels, traffic.answering, request, remark)
    encoder = load_embedder(embedder)
    try:
        file = fit(
            sample, allow_reorder=request.allow_reorder, decision_grade=request.decision_grade, embedder=encoder
        ).file
    except Invalid as error:
        raise Declined(str(error)) from None
    candidate = calibrator_from(file)
    if found := objection(strata_of(database, sample, rows, labels.taken, candidate)):
        raise Declined(
            f"the labels called random are not: {found}. Label the rest of those tickets too, or send them again with "
            "?sampling=other and use the review queue"
        )
    seen = activation.calibration_id and calibrations.describe(database, activation.calibration_id).fitted_through
    firsts = first_of_each(sample.item)
    new_items = sample.item[[at for at in firsts if rows[at] > (seen or "")]]
    later = np.isin(
        sample.item, new_items[len(new_items) - min(round(_HELD_OUT_SHARE * len(firsts)), len(new_items) // 2) :]
    )
    trial = _trial(sample, later, request)
    comparison = compare(evaluate(trial.sample, lambda _: active), trial) if trial else None
    unseen = evaluate(sample.take(np.isin(sample.item, new_items)), lambda _: active)
    better, reason = judge(traffic, active, candidate, unseen, trial, comparison)
    return Candidate(
        calibrations.Checked(file.to_bytes(), "fitted", file.fitted_on),
        rows[-1],
        comparison.model_dump_json() if comparison else "null",
        reason + remark,
        activation.id if better and request.activate == "if-better" else None,
    )


def _check_count(sample: Sample, labels: _Labels, models: set[str], request: Recalibration, remark: str) -> None:
    items = sample.take(np.isin(sample.model, [at for at, model in enumerate(sample.models) if model in models])).items
    if items < ITEMS_FOR_QUESTION:
        others = f" ({labels.not_random:,} other labels are no random sample)" if labels.not_random else ""
        raise Declined(
            f"too few random labels: {items} items{remark}{others} in the last {request.days:g} days for the models "
            f"now answering ({', '.join(sorted(models)[:5]) or 'none'}), "
            f"and a fit needs {ITEMS_FOR_QUESTION}; {_HOW_TO_LABEL}"
        )


def _trial(sample: Sample, later: Bools, request: Recalibration) -> Evaluation | None:
    """A calibration fitted on the other answers alone, measured on the `later` ones."""
    if not later.any():
        return None
    try:
        earlier = calibrator_from(fit(sample.take(~later), allow_reorder=request.allow_reorder).file)
    except Invalid:
        return None
    return evaluate(sample.take(later), lambda _: earlier)
