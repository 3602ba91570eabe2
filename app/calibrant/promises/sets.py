"""What the promises about sets have in common: fitting their thresholds, and writing a set."""

from collections.abc import Sequence

import numpy as np

from calibrant.promises.arrays import Ranked
from calibrant.stats import conformal
from calibrant.stats.arrays import Floats
from calibrant.stats.risk import RISK
from calibrant.wire.jsontext import Json
from calibrant.wire.served import Served

# Thresholds give way by a hair, so that rounding cannot drop a tie.
_HAIR = 1 - 1e-9
# A job keeps the best of many fits, and those are the ones whose labels had few errors by luck. So it aims this many
# standard errors above each level. A choice, which simulated histories check.
_SELECTION_MARGIN = 0.7
# The latest labels are this share of the evidence, if they are this many. Choices.
_LATEST_SHARE = 0.2
_FEWEST_LATEST = 300


def write_set(body: Json, served: Served) -> None:
    if served.answer and served.members:
        values = served.answer.question.values
        body["set"] = [values[at] for at in served.members]


def thresholds(
    held_out: Ranked, final: Ranked, risk: float, levels: Sequence[float], least_clump: float = 0
) -> dict[float, float]:
    """By rising level, for those that the labels support."""
    aimed = dict(zip(levels, (levels + _margins(held_out, risk, levels, least_clump)).tolist(), strict=True))
    wanted = list({*aimed, *aimed.values()})
    on_held_out = conformal.thresholds(held_out.statistic, held_out.item, held_out.weight, wanted, least_clump)
    on_final = conformal.thresholds(final.statistic, final.item, final.weight, wanted, least_clump)
    found = {level: min(on_held_out[level], on_final[level]) * _HAIR for level in on_held_out.keys() & on_final}
    # Where the labels are too few for its margin, a level is as cautious as they allow.
    widest = min(found.values(), default=0.0)
    with_margin = {level: found.get(higher, widest) for level, higher in aimed.items() if level in found}
    return _no_bolder_than_lately(with_margin, held_out)


def option_thresholds(
    held_out: Ranked, final: Ranked, risk: float, levels: Sequence[float], option: int, shared: Floats
) -> dict[float, float]:
    """On the answers whose truth is this option, and the `shared` part (n,) of others, which no set can cover.

    An option's misses may all lie among the automated answers, of which the audit shows few or none.
    """
    is_own = held_out.gold == option
    if not is_own.any():
        return {}
    part = np.where(is_own, 1, shared)
    at = np.flatnonzero(part)

    def own(answers: Ranked) -> Ranked:
        taken = answers.only(at)
        return taken._replace(weight=part[at] * taken.weight)

    return thresholds(own(held_out), own(final), risk, levels, conformal.heavy_weight(held_out.weight))


def _no_bolder_than_lately(by_level: dict[float, float], answers: Ranked) -> dict[float, float]:
    """Traffic can grow harder by too little for any test to show, and sets should follow it all the same.

    Rows have no times.
    """
    if len(answers.item) < _FEWEST_LATEST or not answers.decided_at.any():
        return by_level
    since = np.quantile(answers.decided_at, 1 - _LATEST_SHARE, weights=answers.weight, method="inverted_cdf")
    latest = answers.only(answers.decided_at > since)
    if len(latest.item) < _FEWEST_LATEST:
        return by_level
    lately = conformal.thresholds(latest.statistic, latest.item, latest.weight, list(by_level))
    bounds = np.minimum.accumulate([lately.get(level, 1.0) * _HAIR for level in by_level])
    return {level: min(value, bound) for (level, value), bound in zip(by_level.items(), bounds.tolist(), strict=True)}


def _margins(answers: Ranked, risk: float, levels: Sequence[float], least_clump: float) -> Floats:
    """For each level. None for a fit that has all of the risk to itself, and so is not one of many."""
    shares = np.array(levels)
    if risk >= RISK:
        return np.zeros_like(shares)
    effective_items = conformal.effective_items(answers.item, answers.weight, least_clump)
    margins: Floats = _SELECTION_MARGIN * np.sqrt(shares * (1 - shares) / effective_items)
    return margins
