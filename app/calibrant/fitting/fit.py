"""Fit a whole calibration. `calibrant fit` and recalibration from the log both come through here."""

from dataclasses import dataclass

import numpy as np

from calibrant.calibration.baseline import summarise
from calibrant.calibration.file import FORMAT, CalibrationFile, FittedSpec, ModelSpec, ScalingSpec
from calibrant.calibration.trust import DECISION_GRADE, Embedder
from calibrant.errors import Invalid
from calibrant.fitting.grouping import ITEMS_FOR_FIT, plan_groups
from calibrant.fitting.jevoss import fit_jevoss
from calibrant.fitting.promises import FittedGroup, fit_group
from calibrant.fitting.sample import Sample
from calibrant.fitting.scaling import choose_scaling, spec_of
from calibrant.fitting.trust import MOST_ANSWERS, Trial, fit_probes
from calibrant.stats.arrays import first_of_each
from calibrant.wire.labelled import CONTESTED
from calibrant.wire.questions import TYPES


@dataclass(frozen=True)
class Fit:
    """`unserved` counts the answers that were too few for any group. `trust` holds each model's trials."""

    file: CalibrationFile
    groups: list[FittedGroup]
    trust: dict[str, list[Trial]]
    unserved: int


def fit(
    sample: Sample,
    *,
    allow_reorder: bool = False,
    decision_grade: float = DECISION_GRADE,
    embedder: Embedder | None = None,
) -> Fit:
    sample = sample.take(sample.gold != CONTESTED).shuffled()
    plans = plan_groups(sample) if len(sample) else []
    if not plans:
        raise Invalid.at(
            (),
            f"{sample.items} labelled items are too few: a fit needs {ITEMS_FOR_FIT} from one model, "
            "and 50 for each question that is to have thresholds of its own; label more",
        )
    groups = [fit_group(plan, sample.take(plan.at), allow_reorder=allow_reorder) for plan in plans]
    models, trust = {}, {}
    for model in sorted({plan.model for plan in plans}):
        own = [(plan, group) for plan, group in zip(plans, groups, strict=True) if plan.model == model]
        at = np.concatenate([plan.at for plan, _ in own])
        first = np.argsort(at)[:MOST_ANSWERS]
        features = np.concatenate([group.features for _, group in own])[first]
        errors = np.concatenate([group.errors for _, group in own])[first]
        probes, trust[model] = fit_probes(sample.take(at[first]), features, errors, decision_grade, embedder)
        models[model] = ModelSpec(fallbacks=_fallbacks(sample.take(np.sort(at))), probes=probes)
    rows = sample.take(first_of_each(sample.row))
    baseline = summarise(
        {
            "language": [sample.languages[at] for at in rows.language.tolist()],
            "model": [sample.models[at] for at in rows.model.tolist()],
        },
        rows.items,
    )
    specs = [group.spec for group in groups]
    spec = FittedSpec(format=FORMAT, decision_grade=decision_grade, models=models, groups=specs, baseline=baseline)
    file = fit_jevoss(sample).model_copy(update={"calibrant": spec})
    return Fit(file, groups, trust, len(sample) - sum(spec.labels for spec in specs))


def _fallbacks(sample: Sample) -> dict[str, ScalingSpec]:
    """A scaling for each type: the best guess for an answer that no group serves."""
    kinds = np.array([question.type for question in sample.questions])[sample.question]
    parts = {kind: sample.take(kinds == kind) for kind in TYPES}
    return {kind: spec_of(choose_scaling(part, one_question=False).fit.final) for kind, part in parts.items() if part}
