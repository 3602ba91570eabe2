"""Fit one group: its scaling, its promises, and its held-out figures."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from calibrant.calibration.baseline import summarise
from calibrant.calibration.file import Baseline, GroupSpec
from calibrant.calibration.groups import spec_of
from calibrant.evidence.columns import Evidence
from calibrant.evidence.rankings import Rankings
from calibrant.fitting.background import NO_BACKGROUND, Background
from calibrant.fitting.grouping import ITEMS_FOR_QUESTION, Plan
from calibrant.fitting.scaling import CrossFit, choose_for_pool, choose_for_question
from calibrant.fitting.states import readable, with_near_copies_joined
from calibrant.fitting.text import learn_text
from calibrant.promises.arrays import Calibrated
from calibrant.promises.asks import Ask, every_ask
from calibrant.promises.error import ErrorBound, ranking_of
from calibrant.promises.kinds import KINDS
from calibrant.promises.promise import Promise
from calibrant.stats.arrays import Floats, Ints, first_of_each
from calibrant.stats.forecast import Prospect, forecast
from calibrant.stats.metrics import Losses, ece
from calibrant.stats.probes import BASIC_FEATURES, basic_features
from calibrant.stats.risk import RISK

# Enough answers for a mean set size to two decimals.
_MOST_MEASURED = 20_000
_ACCURACY_DECIMALS = 4
# How fast errors may fall with more labels, as a power of their number. Choices: about a half is fast for a text
# classifier, and a scaling alone has little left to learn.
_FASTEST_WITH_TEXT = 0.6
_FASTEST_WITHOUT = 0.1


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
    """`at` (n,) are the group's answers in the whole evidence.

    Their `rankings`, `features` (n, f) and `errors` (n,) are held out, as is the share whose top option is `changed`.
    `sample` holds the first of them, with each one's say.
    """

    spec: GroupSpec
    scalings: CrossFit
    promises: dict[type[Promise], Promise]
    raw: Quality
    held_out: Quality
    changed: float
    rankings: Rankings
    sample: list[tuple[Calibrated, Floats]]
    at: Ints
    features: Floats
    errors: Floats

    @property
    def evidence(self) -> Evidence:
        return self.scalings.evidence

    @cached_property
    def outlook(self) -> dict[Ask, str]:
        """In words, what each of the usual asks would get, or what it lacks."""
        return {ask: self._outlook(ask) for ask in every_ask(lambda kind: kind.printed_levels)}

    @cached_property
    def forecast(self) -> dict[float, list[Prospect]]:
        """By error level, the share that more labels would automate. A pool automates nothing."""
        if self.spec.scope == "pooled":
            return {}
        # Words that show no gain yet may do so with more labels.
        may_read = self.evidence.has_words.any()
        fastest = _FASTEST_WITH_TEXT if may_read else _FASTEST_WITHOUT
        return forecast(ranking_of(self.rankings.of(ErrorBound)), ErrorBound.printed_levels, fastest)

    def _outlook(self, ask: Ask) -> str:
        promise = self.promises[ask.kind]
        if threshold := promise.threshold_for(ask.level):
            return promise.outlook(threshold, self.rankings.of(ask.kind), self._set_size(ask))
        if self.spec.scope == "pooled" and not promise.holds_when_pooled:
            return f"needs {ITEMS_FOR_QUESTION} labels a question or more"
        return promise.shortfall(ask.level, self.rankings.of(ask.kind))

    def _set_size(self, ask: Ask) -> float | None:
        """The mean, if the ask gives sets."""
        options = 0.0
        for calibrated, say in self.sample:
            sets = self.promises[ask.kind].decide(calibrated, ask.level).sets
            if sets is None:
                return None
            options += sets.sum(axis=1) @ say
        return options / sum(float(say.sum()) for _, say in self.sample)


def fit_group(
    plan: Plan, evidence: Evidence, background: Background = NO_BACKGROUND, *, allow_reorder: bool, risk: float = RISK
) -> FittedGroup:
    """`evidence` holds the group's answers, shuffled. If it has their words, it may learn from them."""
    pooled = plan.scope == "pooled"
    at = plan.at
    if pooled:
        fit = choose_for_pool(evidence, allow_reorder=allow_reorder)
    else:
        fit = _choose_with_text(evidence, background, allow_reorder)
        at = at[evidence.has_words] if fit.uses.text else at
    evidence = fit.evidence
    count = len(evidence)
    say = evidence.say

    held_out = Rankings(evidence)
    final = Rankings(evidence)
    held_out_losses = Losses.empty(count)
    raw_losses = Losses.empty(count)
    features = np.empty((count, len(BASIC_FEATURES)))
    changed = 0.0
    sample = []
    for block, calibrated in fit.held_out():
        held_out.put(block, calibrated)
        final.put(block, fit.under_final(block))
        held_out_losses.put(block.at, block.losses(calibrated))
        raw_losses.put(block.at, block.losses(block.under(None)))
        features[block.at] = basic_features(calibrated.probabilities, evidence.state_length[block.at])
        changed += say[block.at] @ (calibrated.top != block.top)
        if block.at[0] < _MOST_MEASURED:
            sample.append((calibrated, say[block.at]))

    options = 0 if pooled else len(evidence.key_at(0).question.options)
    promises = {
        kind: kind.fit(held_out.of(kind), final.of(kind), risk, options)
        if kind.holds_when_pooled or not pooled
        else kind()
        for kind in KINDS.values()
    }
    quality = Quality.of(held_out_losses, say)
    return FittedGroup(
        spec=_spec(plan, fit, promises, quality),
        scalings=fit,
        promises=promises,
        raw=Quality.of(raw_losses, say),
        held_out=quality,
        changed=changed / say.sum(),
        rankings=held_out,
        sample=sample,
        at=at,
        features=features,
        errors=held_out_losses.tvd,
    )


def _choose_with_text(evidence: Evidence, background: Background, allow_reorder: bool) -> CrossFit:
    """A scaling that reads text is of the answers that have words alone."""
    unlabelled = background.unlabelled
    has_words = readable(evidence)
    if has_words is not None and (text := learn_text(evidence.only(has_words), background)):
        evidence = with_near_copies_joined(evidence, np.flatnonzero(has_words), text.units)
        fit = choose_for_question(evidence.only(has_words), unlabelled, text, allow_reorder=allow_reorder)
        if fit.uses.text or has_words.all():
            return fit
    return choose_for_question(evidence, unlabelled, allow_reorder=allow_reorder)


def _spec(plan: Plan, fit: CrossFit, promises: dict[type[Promise], Promise], held_out: Quality) -> GroupSpec:
    thresholds: dict[str, Any] = {}
    by_option: dict[Any, Any] = {}
    for kind, promise in promises.items():
        thresholds[kind.name] = {str(level): value for level, value in promise.thresholds}
        if promise.by_option:
            by_option[kind.name] = {str(level): values.tolist() for level, values in promise.by_option.items()}
    return GroupSpec(
        name=plan.name,
        model=plan.model,
        scope=plan.scope,
        serves=plan.serves,
        labels=len(fit.evidence),
        items=fit.evidence.items,
        scaling=spec_of(fit.final),
        held_out_accuracy=round(held_out.accuracy, _ACCURACY_DECIMALS),
        by_option=by_option or None,
        baseline=_baseline(fit.evidence),
        **thresholds,
    )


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
