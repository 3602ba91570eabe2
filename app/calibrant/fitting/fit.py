"""Fit a whole calibration. The library and recalibration from the log both come through here."""

from dataclasses import dataclass

import numpy as np

from calibrant.calibration.baseline import summarise
from calibrant.calibration.file import (
    FORMAT,
    Baseline,
    CalibrationFile,
    FittedSpec,
    GroupSpec,
    ModelSpec,
    ProspectSpec,
    ScalingSpec,
)
from calibrant.calibration.groups import spec_of
from calibrant.calibration.trust import DECISION_GRADE, Embedder
from calibrant.errors import Invalid
from calibrant.evidence.columns import Evidence
from calibrant.evidence.counting import counted
from calibrant.evidence.items import without_huge_items
from calibrant.fitting.background import Background, Backgrounds
from calibrant.fitting.cohort import like_traffic
from calibrant.fitting.group import FittedGroup, fit_group
from calibrant.fitting.grouping import ITEMS_FOR_FIT, ITEMS_FOR_QUESTION, plan_groups
from calibrant.fitting.jevoss import fit_jevoss
from calibrant.fitting.scaling import choose_for_pool
from calibrant.fitting.trust import MOST_ANSWERS, FittedProbes, ProbeTrial, fit_probes
from calibrant.fitting.wordings import question_specs
from calibrant.stats.forecast import Prospect
from calibrant.wire.questions import TYPES

_FORECAST_DECIMALS = 2


@dataclass(frozen=True)
class Fit:
    """`unserved` counts the answers that were too few for any group. `trust` holds each model's trials."""

    file: CalibrationFile
    groups: list[FittedGroup]
    trust: dict[str, list[ProbeTrial]]
    unserved: int


def fit(
    evidence: Evidence,
    unlabelled: Evidence | None = None,
    *,
    allow_reorder: bool = True,
    decision_grade: float = DECISION_GRADE,
    embedder: Embedder | None = None,
) -> Fit:
    """On the labels that count, whatever else the evidence holds."""
    evidence = prepared(evidence)
    plans = plan_groups(evidence)
    if not plans:
        raise Invalid.at(
            (),
            f"{evidence.items} labelled items are too few: a fit needs {ITEMS_FOR_FIT} from one model, "
            f"and {ITEMS_FOR_QUESTION} for each question that is to have thresholds of its own; label more",
        )
    backgrounds = Backgrounds(Background(unlabelled=unlabelled))
    groups = []
    for plan in plans:
        own = evidence.take(plan.at)
        groups.append(fit_group(plan, own, backgrounds.like(own), allow_reorder=allow_reorder))
    return assemble(evidence, groups, decision_grade, embedder)


def prepared(evidence: Evidence) -> Evidence:
    """What groups are planned and fitted on."""
    return without_huge_items(counted(evidence).shuffled())


def assemble(evidence: Evidence, groups: list[FittedGroup], decision_grade: float, embedder: Embedder | None) -> Fit:
    """The file that holds these groups of the prepared evidence."""
    models = {}
    trust = {}
    for model in sorted({group.spec.model for group in groups}):
        own_groups = [group for group in groups if group.spec.model == model]
        probes = _probes(evidence, own_groups, decision_grade, embedder)
        answers = np.sort(np.concatenate([group.at for group in own_groups]))
        models[model] = ModelSpec(fallbacks=_fallbacks(evidence.take(answers)), probes=probes.specs)
        trust[model] = probes.trials

    spec = FittedSpec(
        format=FORMAT,
        decision_grade=decision_grade,
        models=models,
        groups=list(map(_with_forecast, groups)),
        questions=question_specs(group.evidence for group in groups if group.spec.scope != "pooled"),
        baseline=_baseline(evidence),
    )
    file = fit_jevoss(evidence).model_copy(update={"calibrant": spec})
    served = sum(len(group.evidence) for group in groups)
    return Fit(file, groups, trust, unserved=len(evidence) - served)


def _with_forecast(group: FittedGroup) -> GroupSpec:
    def as_stored(prospect: Prospect) -> ProspectSpec:
        multiple, low, likely, high = (round(each, _FORECAST_DECIMALS) for each in prospect)
        return ProspectSpec(multiple=int(multiple), low=low, likely=likely, high=high)

    forecast = {
        str(level): list(map(as_stored, [group.as_it_stands(level), *prospects]))
        for level, prospects in group.forecast.items()
    }
    return group.spec.model_copy(update={"forecast": forecast or None})


def _probes(evidence: Evidence, groups: list[FittedGroup], grade: float, embedder: Embedder | None) -> FittedProbes:
    """From the first of these groups' answers, which are a random part since the evidence is shuffled."""
    at = np.concatenate([group.at for group in groups])
    first = np.argsort(at)[:MOST_ANSWERS]
    features = np.concatenate([group.features for group in groups])[first]
    errors = np.concatenate([group.errors for group in groups])[first]
    return fit_probes(evidence.take(at[first]), features, errors, grade, embedder)


def _fallbacks(evidence: Evidence) -> dict[str, ScalingSpec]:
    """A scaling for each type: the best guess for an answer that no group serves."""
    fallbacks = {}
    for code, question_type in enumerate(TYPES):
        if of_type := evidence.only(evidence.question_type == code):
            fallbacks[question_type] = spec_of(choose_for_pool(of_type, allow_reorder=False).final)
    return fallbacks


def _baseline(evidence: Evidence) -> Baseline:
    """Of all traffic, from one answer a decision."""
    drawn = like_traffic(evidence)
    keys = drawn.traffic_keys()
    return summarise({"language": [key.language for key in keys], "model": [key.model for key in keys]}, drawn.items)
