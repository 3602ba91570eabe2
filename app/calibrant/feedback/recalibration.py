"""Fit a candidate from the log, and compare it with the active calibration."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from calibrant.calibration.lookup import calibrator_from
from calibrant.embedding import load_embedder
from calibrant.errors import CalibrantError, Invalid
from calibrant.evidence.collect import collect
from calibrant.evidence.columns import Evidence
from calibrant.evidence.counting import counts, weight_of
from calibrant.feedback.changes import since_last_change
from calibrant.feedback.job_records import Recalibration
from calibrant.feedback.judging import Rehearsal, judge
from calibrant.feedback.randomness import objection, strata_of
from calibrant.feedback.traffic import recent_traffic
from calibrant.fitting.fit import fit
from calibrant.fitting.grouping import ITEMS_FOR_QUESTION
from calibrant.stats.arrays import Ints, first_of_each
from calibrant.store import calibrations
from calibrant.store.database import Database
from calibrant.store.decisions import Where
from calibrant.store.jobs import Candidate
from calibrant.store.labels import labelled_answers
from calibrant.wire.labelled import LabelledAnswer

# A choice: the latest 30% of items try a fit on the rest, which is then still near the candidate.
_LATER_SHARE = 0.3
_DAY_SECONDS = 86_400
_MOST_MODELS_NAMED = 5
_HOW_TO_LABEL = "label the review queue, or upload a random or complete sample with ?sampling=random"


class Declined(CalibrantError):
    """The labels cannot carry a promise."""


@dataclass
class _Sieve:
    """Lets through the answers that count, and notes in passing what else the labels show.

    `decisions` are the ids of the answers let through, and `sampled` holds each item in the sample with its question's
    name, even where its sources tie.
    """

    models: set[str]
    decisions: list[str] = field(default_factory=list)
    sampled: set[tuple[str, str]] = field(default_factory=set)
    outside_sample: int = 0

    def sift(self, answers: Iterator[LabelledAnswer]) -> Iterator[LabelledAnswer]:
        for answer in answers:
            if answer.traffic.model not in self.models:
                continue
            if weight_of(answer.truth):
                self.sampled.add((answer.item, answer.name))
            else:
                self.outside_sample += 1
            if counts(answer.truth):
                self.decisions.append(answer.decision)
                yield answer


def recalibrate(database: Database, request: Recalibration, embedder: str | None) -> Candidate:
    """Raises Declined."""
    activation = calibrations.active(database)
    active = calibrations.load(database, activation.calibration_id)
    window = Where(since=time.time() - request.days * _DAY_SECONDS)
    traffic = recent_traffic(database, window)
    sieve = _Sieve(traffic.models_to_fit(active))
    answers = labelled_answers(database, window, states=bool(embedder))
    everything = collect(sieve.sift(answers), texts=bool(embedder))

    is_current = since_last_change(everything)
    evidence = everything.only(is_current)
    decisions = list(compress(sieve.decisions, is_current))
    outdated = len(everything) - len(evidence)
    remark = f" ({outdated:,} labels from before answers got worse are left out)" if outdated else ""
    _check_count(evidence, sieve.outside_sample, traffic.answering, request.days, remark)

    encoder = load_embedder(embedder)
    try:
        fitted = fit(
            evidence, allow_reorder=request.allow_reorder, decision_grade=request.decision_grade, embedder=encoder
        )
    except Invalid as error:
        raise Declined(str(error)) from None
    candidate = calibrator_from(fitted.file)
    if skew := objection(strata_of(database, evidence, decisions, sieve.sampled, candidate)):
        raise Declined(
            f"the labels called random are not: {skew}. Label the rest of those tickets too, or send them again with "
            "?sampling=other and use the review queue"
        )

    seen_through = _fitted_through(database, activation.calibration_id)
    new_items = evidence.item[[at for at in first_of_each(evidence.item) if decisions[at] > seen_through]]
    unseen = evidence.only(np.isin(evidence.item, new_items))
    judgement = judge(traffic, active, candidate, unseen, _rehearse(evidence, new_items, request))
    return Candidate(
        file=calibrations.Checked(fitted.file.to_bytes(), "fitted", fitted.file.fitted_on),
        through=decisions[-1],
        comparison=judgement.comparison.model_dump_json() if judgement.comparison else "null",
        reason=judgement.reason + remark,
        replaces=activation.id if judgement.better and request.activate == "if-better" else None,
    )


def _check_count(evidence: Evidence, outside_sample: int, answering: set[str], days: float, remark: str) -> None:
    codes = [code for code, model in enumerate(evidence.catalogue.models) if model in answering]
    items = evidence.only(np.isin(evidence.model, codes)).items
    if items < ITEMS_FOR_QUESTION:
        others = f" ({outside_sample:,} other labels are no random sample)" if outside_sample else ""
        models = ", ".join(sorted(answering)[:_MOST_MODELS_NAMED]) or "none"
        raise Declined(
            f"too few random labels: {items} items{remark}{others} in the last {days:g} days for the models "
            f"now answering ({models}), and a fit needs {ITEMS_FOR_QUESTION}; {_HOW_TO_LABEL}"
        )


def _fitted_through(database: Database, calibration: int | None) -> str:
    """The newest decision that it learnt from, or what sorts before every id."""
    stored = calibrations.describe(database, calibration) if calibration else None
    return stored.fitted_through if stored and stored.fitted_through else ""


def _rehearse(evidence: Evidence, new_items: Ints, request: Recalibration) -> Rehearsal | None:
    """`new_items` are oldest first. At least half of them stay with the stand-in, or it could show no gain."""
    later_count = min(round(_LATER_SHARE * evidence.items), len(new_items) // 2)
    if not later_count:
        return None
    is_later = np.isin(evidence.item, new_items[-later_count:])
    try:
        stand_in = fit(evidence.take(~is_later), allow_reorder=request.allow_reorder)
    except Invalid:
        return None
    return Rehearsal(calibrator_from(stand_in.file), evidence.take(is_later))
