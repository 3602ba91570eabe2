"""Fit one group: its scaling, its promises, and its held-out figures."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from calibrant.calibration.baseline import summarise
from calibrant.calibration.file import Baseline, GroupSpec
from calibrant.evidence.columns import Evidence
from calibrant.evidence.rankings import Rankings
from calibrant.fitting.grouping import ITEMS_FOR_QUESTION, Plan
from calibrant.fitting.scaling import CrossFit, choose_scaling, spec_of
from calibrant.promises.arrays import Ranked
from calibrant.promises.asks import Ask, every_ask
from calibrant.promises.kinds import KINDS
from calibrant.promises.promise import Promise
from calibrant.stats.arrays import Floats, Ints, first_of_each
from calibrant.stats.metrics import Losses, ece
from calibrant.stats.probes import BASIC_FEATURES, basic_features
from calibrant.stats.risk import RISK

# Enough answers for a mean set size to two decimals.
_MOST_MEASURED = 20_000


class Quality(NamedTuple):
    """Against soft targets where there are any, since those are what the scaling is fitted on."""

    accuracy: float
    nll: float
    ece: float

    @classmethod
    def of(cls, losses: Losses, weights: Floats) -> "Quality":
        return cls(
            accuracy=float(np.average(losses.accuracy, weights=weights)),
            nll=float(np.average(losses.soft_nll, weights=weights)),
            ece=ece(losses.confidence, losses.proved, weights),
        )


@dataclass(frozen=True)
class FittedGroup:
    """`outlook` says in words what each of the usual asks would get, or what it lacks.

    `at` (n,) are the group's answers in the whole evidence. Their `features` (n, f) and `errors` (n,) are held out.
    """

    spec: GroupSpec
    scalings: CrossFit
    raw: Quality
    held_out: Quality
    outlook: dict[Ask, str]
    reorder_gain: float | None
    at: Ints
    features: Floats
    errors: Floats


def fit_group(plan: Plan, evidence: Evidence, *, allow_reorder: bool, risk: float = RISK) -> FittedGroup:
    """`evidence` holds the group's answers, shuffled."""
    pooled = plan.scope == "pooled"
    chosen = choose_scaling(evidence, one_question=not pooled, allow_reorder=allow_reorder)
    count = len(evidence)

    held_out = Rankings(evidence)
    held_out_losses = Losses.empty(count)
    features = np.empty((count, len(BASIC_FEATURES)))
    for block, calibrated in chosen.fit.held_out(evidence):
        held_out.put(block, calibrated)
        held_out_losses.put(block.at, block.losses(calibrated))
        features[block.at] = basic_features(calibrated.probabilities, evidence.state_length[block.at])

    final = Rankings(evidence)
    raw_losses = Losses.empty(count)
    for block in evidence.blocks():
        final.put(block, block.under(chosen.fit.final))
        raw_losses.put(block.at, block.losses(block.under(None)))

    promises = {
        kind: kind.fit(held_out.of(kind), final.of(kind), risk) if kind.holds_when_pooled or not pooled else kind()
        for kind in KINDS.values()
    }
    thresholds: dict[str, Any] = {
        kind.name: {str(level): value for level, value in promise.thresholds} for kind, promise in promises.items()
    }
    spec = GroupSpec(
        name=plan.name,
        model=plan.model,
        scope=plan.scope,
        serves=plan.serves,
        labels=count,
        items=evidence.items,
        scaling=spec_of(chosen.fit.final),
        baseline=_baseline(evidence),
        **thresholds,
    )
    printed = every_ask(lambda kind: kind.printed_levels)
    set_sizes = _set_sizes(evidence.take(slice(_MOST_MEASURED)), chosen.fit, promises, printed)
    outlook = {
        ask: _outlook(promises[ask.kind], ask.level, held_out.of(ask.kind), set_sizes.get(ask), pooled=pooled)
        for ask in printed
    }
    return FittedGroup(
        spec=spec,
        scalings=chosen.fit,
        raw=Quality.of(raw_losses, evidence.say),
        held_out=Quality.of(held_out_losses, evidence.say),
        outlook=outlook,
        reorder_gain=chosen.reorder_gain,
        at=plan.at,
        features=features,
        errors=held_out_losses.tvd,
    )


def _set_sizes(
    evidence: Evidence, fit: CrossFit, promises: dict[type[Promise], Promise], asks: list[Ask]
) -> dict[Ask, float]:
    """The mean held-out size, for the asks that give sets."""
    totals: dict[Ask, float] = {}
    say = evidence.say
    for block, calibrated in fit.held_out(evidence):
        for ask in asks:
            sets = promises[ask.kind].decide(calibrated, ask.level).sets
            if sets is not None:
                totals[ask] = totals.get(ask, 0) + sets.sum(axis=1) @ say[block.at]
    return {ask: total / say.sum() for ask, total in totals.items()}


def _outlook(promise: Promise, level: float, held_out: Ranked, set_size: float | None, *, pooled: bool) -> str:
    if threshold := promise.threshold_for(level):
        return promise.outlook(threshold, held_out, set_size)
    needed = promise.labels_needed(level, held_out)
    if needed is None:
        return "too many errors"
    if pooled and not promise.holds_when_pooled:
        return f"needs about {max(needed, ITEMS_FOR_QUESTION):,} labels a question"
    return f"needs about {needed:,} labels"


def like_traffic(evidence: Evidence) -> Evidence:
    """One answer a decision, as the monitor samples live traffic; and of lighter answers, as few as match their say."""
    drawn = evidence.take(first_of_each(evidence.decision))
    say = drawn.say
    if say.min() == say.max():
        return drawn
    # As many as Kish's effective size, at even steps through the shuffled weights.
    count = max(1, int(say.sum() ** 2 / (say @ say)))
    marks = (np.arange(count) + 0.5) * say.sum() / count
    return drawn.take(np.searchsorted(np.cumsum(say), marks))


def _baseline(evidence: Evidence) -> Baseline:
    drawn = like_traffic(evidence)
    keys = drawn.traffic_keys()
    return summarise(
        {
            "confidence": drawn.raw_on(drawn.top).tolist(),
            "choice": [key.question.options[top] for key, top in zip(keys, drawn.top.tolist(), strict=True)],
            "language": [key.language for key in keys],
        },
        drawn.items,
    )
