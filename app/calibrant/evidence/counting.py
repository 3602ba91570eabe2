"""Which labels count, and for how much. Fits, alarms, comparisons and reports all ask here.

A promise is about all of a group's traffic, so it may rest only on labels that stand for all of it. The log knows
which answers reached people, and with what chance. A stretch of traffic counts once nearly all of those have a label,
each weighted by one over its chance. Labels that are still missing are taken to be failures wherever a promise is made.
"""

from collections.abc import Callable
from dataclasses import replace
from enum import IntEnum
from typing import Literal, TypeAlias

import numpy as np

from calibrant.evidence import designs
from calibrant.evidence.columns import NO_LANE, Draws, Evidence
from calibrant.stats.arrays import Bools, Floats, Ints, dense, positions_by
from calibrant.wire.labelled import CONTESTED
from calibrant.wire.served import AUTOMATED, DRAWN, HELD, LANES

Sampling: TypeAlias = Literal["random", "other", "all"]


class Standing(IntEnum):
    """Why a label counts, or why it does not."""

    # Among complete outcomes of what reached people; in a complete audit sample; taken on the sender's word.
    OUTCOME = 0
    AUDIT = 1
    DECLARED = 2
    INCOMPLETE = 3
    UNCHECKED = 4
    SKEWED = 5
    MARKED = 6
    EARLIER = 7
    # Unchecked, but in a sample that is believed: a failure there is real, and a fair share of the sample.
    UNCHECKED_IN_SAMPLE = 8


WHY_NOT = {
    Standing.INCOMPLETE: "too many of the answers around them that went to people have no label yet",
    Standing.UNCHECKED: "their answers were automated, so nobody need have checked them, or no audit was drawn",
    Standing.SKEWED: "they were declared a random sample, but the unlabelled answers around them show otherwise",
    Standing.MARKED: "they are marked as no random sample",
    Standing.EARLIER: "release 0.1.0 logged their decisions, so they count only with `sampling=random` or `audit`",
}


def weigh(evidence: Evidence) -> Evidence:
    """Give each answer its standing. Rows bring their own weights; the log's are worked out here."""
    draws = evidence.draws
    if draws is None:
        standing = np.where(evidence.weight > 0, Standing.DECLARED, Standing.MARKED).astype(np.int8)
        return replace(evidence, standing=standing)
    scales = _Scales(evidence, draws)
    for series in _series(evidence, draws):
        scales.weigh_series(series)
    return replace(evidence, standing=scales.standing, weight=scales.weight, worth=scales.worth, missing=scales.missing)


def counted(evidence: Evidence) -> Evidence:
    """Those that count."""
    return settled(weighted(evidence))


def weighted(evidence: Evidence) -> Evidence:
    """Those that count, or would if their sources agreed."""
    return evidence.only(evidence.weight > 0)


def settled(evidence: Evidence) -> Evidence:
    """Without those whose sources tie."""
    return evidence.only(evidence.gold != CONTESTED)


def not_counted(evidence: Evidence) -> dict[Standing, int]:
    """How many labels do not count, for each reason that there is."""
    counts = np.bincount(evidence.standing, minlength=len(Standing))
    counts[Standing.UNCHECKED] += counts[Standing.UNCHECKED_IN_SAMPLE]
    return {standing: int(counts[standing]) for standing in WHY_NOT if counts[standing]}


def disbelieved(evidence: Evidence, wanted: Bools) -> Evidence:
    """With these declared labels no longer counting."""
    return replace(
        evidence,
        weight=np.where(wanted, 0.0, evidence.weight),
        standing=np.where(wanted, Standing.SKEWED, evidence.standing).astype(np.int8),
    )


def with_sampling(evidence: Evidence, sampling: Sampling) -> Evidence:
    """For a user who asks for the labels that would not count, in place of those that do, or for all as they are."""
    if sampling == "random":
        return evidence
    ones = np.ones(len(evidence))
    weight = ones if sampling == "all" else ones * (evidence.weight == 0)
    return replace(evidence, weight=weight, worth=ones, missing=np.zeros(len(evidence)))


def _series(evidence: Evidence, draws: Draws) -> list[Ints]:
    """The numbered answers by the streams that they were in. Series too short to be judged are joined by type."""
    numbered = np.flatnonzero((draws.lane != NO_LANE) & ~draws.said("other", "trusted"))
    traffic = dense((evidence.family * len(evidence.catalogue.segments) + evidence.segment_apart)[numbered])
    is_rare = np.bincount(traffic)[traffic] <= designs.FEWEST_JUDGED if len(numbered) else traffic > 0
    own_series = np.where(is_rare, -1, traffic)
    parts = positions_by(own_series, evidence.model[numbered], evidence.question_type[numbered])
    return [numbered[part] for part in parts]


class _Scales:
    """Tries the designs in turn, the one that needs the least trust first."""

    def __init__(self, evidence: Evidence, draws: Draws) -> None:
        self._draws = draws
        self._wrong: Bools = (evidence.served_top != evidence.gold) & (evidence.gold != CONTESTED)
        self.standing = np.full(len(evidence), Standing.INCOMPLETE, np.int8)
        self.standing[draws.lane == AUTOMATED] = Standing.UNCHECKED
        self.standing[draws.lane == NO_LANE] = Standing.EARLIER
        self.standing[draws.said("other")] = Standing.MARKED
        # A decision from before answers were numbered can only be taken on the sender's word.
        is_believed = draws.said("trusted") | ((draws.lane == NO_LANE) & draws.said("random", "audit"))
        self.standing[is_believed] = Standing.DECLARED
        self.weight: Floats = is_believed.astype(np.float64)
        self.worth = np.ones(len(evidence))
        self.missing = np.zeros(len(evidence))

    def weigh_series(self, series: Ints) -> None:
        lane = self._draws.lane[series]
        reached_people = series[lane != AUTOMATED]
        audited = series[(lane == DRAWN) | (lane == HELD)]
        self._try(designs.outcomes, reached_people, Standing.OUTCOME)
        self._try(designs.audit, audited, Standing.AUDIT)
        # Where the outcomes are complete, an automated answer is already stood for by those that the audit held.
        is_open = self.weight[series] == 0
        is_stood_for = _beside(self.standing[series] == Standing.OUTCOME, among=lane != AUTOMATED)
        is_open &= ~is_stood_for
        self._allow_for_automation(series, self._believe(series, is_open, "random", list(LANES)))
        self._believe(audited, self.weight[audited] == 0, "audit", [DRAWN, HELD])

    def _try(self, design: Callable[[Draws, Bools], designs.Weighing], at: Ints, standing: Standing) -> None:
        if len(at) < designs.FEWEST_JUDGED:
            return
        found = design(self._draws.take(at), self._wrong[at])
        is_new = found.counts & (self.weight[at] == 0)
        counted = at[is_new]
        self.standing[counted] = standing
        self.weight[counted] = found.weight[is_new]
        self.worth[counted] = found.worth[is_new]
        is_held = self._draws.lane[counted] == HELD
        like_missing = counted[~is_held] if standing == Standing.OUTCOME else counted
        like_missing_held = counted[is_held] if is_held.any() else counted
        self._share_out(
            float(found.missing[is_new] @ found.worth[is_new]), like_missing if len(like_missing) else counted
        )
        self._share_out(float(found.missing_held[is_new] @ found.worth[is_new]), like_missing_held)

    def _share_out(self, missing: float, at: Ints) -> None:
        """Missing answers are taken to resemble the wrong ones among these, or if those are too few, all of them."""
        if not missing:
            return
        say = self.weight[at] * self.worth[at]
        say_of_wrong = float(say @ self._wrong[at])
        like_wrong = min(missing, designs.MISSING_FOR_EACH_WRONG * say_of_wrong)
        share = (missing - like_wrong) / say.sum()
        if like_wrong:
            share = share + self._wrong[at] * like_wrong / say_of_wrong
        self.missing[at] += self.weight[at] * share

    def _believe(self, at: Ints, is_open: Bools, sampling: str, lanes: list[int]) -> Bools:
        """Gives which of them now count."""
        is_candidate = is_open & self._draws.said(sampling)[at]
        if not is_candidate.any():
            return is_candidate
        is_believed = is_candidate & designs.declared(self._draws.take(at), self._wrong[at], lanes)
        self.standing[at[is_candidate]] = Standing.SKEWED
        self.standing[at[is_believed]] = Standing.DECLARED
        self.weight[at[is_believed]] = 1
        return is_believed

    def _allow_for_automation(self, series: Ints, is_believed: Bools) -> None:
        """However fairly it was drawn, an automated answer's label may be an echo. Held ones stand for it."""
        if not is_believed.any():
            return
        is_automated = self._draws.lane[series] == AUTOMATED
        unchecked = series[is_believed & is_automated]
        reached_people = series[~is_automated]
        if len(reached_people):
            found = designs.chances(self._draws.take(reached_people))
            is_sampled = is_believed[~is_automated]
            self.weight[reached_people[is_sampled]] = found.weight[is_sampled]
            self.worth[reached_people[is_sampled]] = found.worth[is_sampled]
            unchecked = np.concatenate([unchecked, reached_people[is_sampled & found.is_blind]])
        self.standing[unchecked] = Standing.UNCHECKED_IN_SAMPLE
        self.weight[unchecked] = 0


def _beside(values: Bools, among: Bools) -> Bools:
    """For each place, the value at the latest place up to it that is `among` the chosen, or else at the first."""
    chosen = np.flatnonzero(among)
    if not len(chosen):
        return np.zeros_like(values)
    latest = np.maximum(np.cumsum(among) - 1, 0)
    beside: Bools = values.take(chosen[latest])
    return beside
