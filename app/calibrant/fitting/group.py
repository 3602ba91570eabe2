"""Fit one group: its scaling, its promises, and its held-out figures."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from calibrant.calibration.file import GroupSpec
from calibrant.calibration.groups import Group, Route, spec_of
from calibrant.calibration.lookup import groups_from
from calibrant.evidence.columns import NO_SEGMENT, Block, Evidence
from calibrant.evidence.rankings import Rankings
from calibrant.fitting.background import NO_BACKGROUND, Background
from calibrant.fitting.cohort import FittedCohort, Scored, fit_cohort
from calibrant.fitting.grouping import ITEMS_FOR_QUESTION, Plan
from calibrant.fitting.scaling import CrossFit, choose_for_pool, choose_for_question
from calibrant.fitting.segments import NO_PRECEDENT, Division, Precedent, divide
from calibrant.fitting.states import readable, with_near_copies_joined
from calibrant.fitting.text import learn_text
from calibrant.promises.arrays import Calibrated
from calibrant.promises.asks import Ask
from calibrant.promises.error import ErrorBound, ranking_of, share_automated
from calibrant.stats.arrays import Floats, Ints, positions_by
from calibrant.stats.forecast import Prospect, forecast
from calibrant.stats.metrics import Losses, ece
from calibrant.stats.probes import BASIC_FEATURES, basic_features
from calibrant.stats.risk import RISK

# Enough answers for a mean set size to two decimals.
_MOST_MEASURED = 20_000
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
    """`at` (n,) are the group's answers in the whole evidence. `cohorts` are by segment, with None for the rest.

    Their `features` (n, f) and `errors` (n,) are held out, as is the share whose top option is `changed`. `sample`
    holds the first of them.
    """

    spec: GroupSpec
    scalings: CrossFit
    cohorts: dict[str | None, FittedCohort]
    raw: Quality
    held_out: Quality
    changed: float
    sample: list[tuple[Block, Calibrated]]
    at: Ints
    features: Floats
    errors: Floats

    @property
    def evidence(self) -> Evidence:
        return self.scalings.evidence

    @cached_property
    def groups(self) -> dict[str | None, Group]:
        """As the service will have them."""
        return groups_from(self.spec)

    @cached_property
    def forecast(self) -> dict[float, list[Prospect]]:
        """By error level, the share that more labels would automate. There is none for a pool, or for segments."""
        if self.spec.scope == "pooled" or self.spec.segments:
            return {}
        # Words that show no gain yet may do so with more labels.
        may_read = self.evidence.has_words.any()
        fastest = _FASTEST_WITH_TEXT if may_read else _FASTEST_WITHOUT
        return forecast(ranking_of(self.cohorts[None].rankings.of(ErrorBound)), ErrorBound.printed_levels, fastest)

    def as_it_stands(self, level: float) -> Prospect:
        """The share of held-out answers that is automated at this error level."""
        ranked = self.cohorts[None].rankings.of(ErrorBound)
        cut = self.groups[None].promise(ErrorBound).offer(level).threshold
        share = share_automated(ranked, cut)
        return Prospect(1, share, share, share)

    def routed(self, blocks: Iterable[tuple[Block, Calibrated]]) -> Iterator[tuple[Block, Route, Calibrated]]:
        """Its calibrated answers, divided among the groups that would serve them."""
        names = self.evidence.catalogue.segments
        is_apart = np.array([name in self.groups for name in names])
        codes = np.where(is_apart[self.evidence.segment], self.evidence.segment, NO_SEGMENT)
        for block, calibrated in blocks:
            for part in positions_by(codes[block.at]):
                group = self.groups[names[codes[block.at[part[0]]]]]
                yield block.only(part), Route(group=group), calibrated.take(part)

    def outlook(self, ask: Ask, segment: str | None = None) -> str:
        """In words, what the ask would get, or what it lacks."""
        promise = self.groups[segment].promise(ask.kind, ask.option)
        if self.spec.scope == "pooled" and not promise.holds_when_pooled:
            return f"needs {ITEMS_FOR_QUESTION} labels a question or more"
        ranked = self.cohorts[segment].rankings.of(ask.kind)
        if threshold := promise.threshold_for(ask.level):
            return promise.outlook(threshold, ranked, self._set_size(ask, segment))
        return promise.shortfall(ask.level, ranked) if len(ranked.item) else "needs labels"

    def _set_size(self, ask: Ask, segment: str | None) -> float | None:
        """The mean, if the ask gives sets."""
        if ask.kind.automates:
            return None
        route = Route(group=self.groups[segment])
        say = self.evidence.say
        sizes = []
        weights = []
        for at, calibrated in self._samples[segment]:
            sets = route.decide(calibrated, ask).sets
            assert sets is not None
            sizes.append(sets.sum(axis=1))
            weights.append(say[at])
        return float(np.average(np.concatenate(sizes), weights=np.concatenate(weights)))

    @cached_property
    def _samples(self) -> dict[str | None, list[tuple[Ints, Calibrated]]]:
        """For each cohort, its part of the sample. One that is too small to have any is measured on all of it."""
        whole = [(block.at, calibrated) for block, calibrated in self.sample]
        samples = {}
        for segment, cohort in self.cohorts.items():
            is_own = np.zeros(len(self.evidence), np.bool_)
            is_own[cohort.at] = True
            own = [(at[part], answers.take(part)) for at, answers in whole if len(part := np.flatnonzero(is_own[at]))]
            samples[segment] = own or whole
        return samples


def fit_group(
    plan: Plan,
    evidence: Evidence,
    background: Background = NO_BACKGROUND,
    *,
    allow_reorder: bool,
    risk: float = RISK,
    precedent: Precedent = NO_PRECEDENT,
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
            sample.append((block, calibrated))

    scored = Scored(fit, held_out, final, held_out_losses.accuracy)
    division = Division({None: np.arange(count)}) if pooled else divide(evidence, held_out_losses.soft_nll, precedent)
    cohorts = {segment: fit_cohort(scored, own, risk, pooled=pooled) for segment, own in division.cohorts.items()}
    spec = GroupSpec(
        **dict(cohorts[None].spec),
        name=plan.name,
        model=plan.model,
        scope=plan.scope,
        serves=plan.serves,
        scaling=spec_of(fit.final),
        segments={segment: cohort.spec for segment, cohort in cohorts.items() if segment is not None} or None,
        borrowed=division.rest_borrows or None,
    )
    return FittedGroup(
        spec=spec,
        scalings=fit,
        cohorts=cohorts,
        raw=Quality.of(raw_losses, say),
        held_out=Quality.of(held_out_losses, say),
        changed=changed / say.sum(),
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
