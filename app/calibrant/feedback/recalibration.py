"""A recalibration job: read the log once, propose, and give the result to be stored."""

import time
from itertools import islice

import numpy as np

from calibrant.calibration.file import read_file
from calibrant.calibration.lookup import Calibrator, calibrator_from
from calibrant.calibration.rewording import rewordings
from calibrant.embedding import load_embedder
from calibrant.errors import CalibrantError
from calibrant.evidence.collect import collect
from calibrant.evidence.columns import Evidence
from calibrant.evidence.counting import WHY_NOT, counted, not_counted
from calibrant.feedback.job_records import Recalibration
from calibrant.feedback.proposing import Situation, propose
from calibrant.feedback.randomness import without_skewed
from calibrant.feedback.traffic import recent_traffic
from calibrant.fitting.grouping import ITEMS_FOR_QUESTION
from calibrant.fitting.wordings import changing_wordings
from calibrant.store import attempts, calibrations, suspensions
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


class Declined(CalibrantError):
    """The labels cannot carry a promise."""


def recalibrate(database: Database, request: Recalibration, embedder: str | None) -> Candidate:
    """Raises Declined."""
    activation = calibrations.active(database)
    stored = activation.calibration_id
    file = read_file(calibrations.content(database, stored)) if stored else None
    active = calibrator_from(file) if file else Calibrator()
    window = Where(since=time.time() - request.days * _DAY_SECONDS)
    traffic = recent_traffic(database, window)
    models = traffic.models_to_fit(active)
    answers = labelled_answers(database, window, states=True)
    evidence = collect((answer for answer in answers if answer.traffic.model in models), texts=bool(embedder))
    evidence, objections = without_skewed(database, evidence)
    reworded = rewordings(active, traffic.unseen_by(active))
    _check_count(evidence, [*objections, *reworded], traffic.answering, request.days)

    situation = Situation(
        evidence=evidence,
        active=file,
        suspensions=suspensions.standing(database, {group.digest for group in active.groups.values()}),
        attempts=attempts.load(database),
        traffic=traffic,
        unlabelled=collect(unlabelled_answers(database, window, _LATEST_UNLABELLED)),
    )
    proposal = propose(situation, request, load_embedder(embedder))
    remarks = [f"{proposal.outdated:,} labels from before answers got worse are left out"] if proposal.outdated else []
    new = proposal.file
    if new and proposal.better:
        # The job may just have fitted the new wording.
        in_force = calibrator_from(new)
        reworded = rewordings(in_force, traffic.unseen_by(in_force))
    remarks += [*objections, *reworded, *islice(changing_wordings(evidence), _MOST_NAMED)]
    return Candidate(
        file=calibrations.Checked(new.to_bytes(), "fitted", new.fitted_on) if new else None,
        # Just past the newest decision, whose id begins with its time.
        through=id_at(counted(evidence).decided_at.max()) + "~",
        comparison=proposal.comparison.model_dump_json() if proposal.comparison else "null",
        reason=proposal.reason + "".join(f" ({remark})" for remark in remarks),
        replaces=activation.id if proposal.better and request.activate == "if-better" else None,
        attempts=proposal.attempts,
    )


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
