"""Do stated probabilities come true, and do they beat a guess?"""

import numpy as np

from calibrant.evidence.columns import Evidence
from calibrant.reports.evaluation import View
from calibrant.reports.figures import Band, Measures, Metrics, Yardsticks
from calibrant.stats.arrays import Bools, Floats, positions_by
from calibrant.stats.debiasing import debiased_ece
from calibrant.stats.metrics import Losses, ece_bins, intervals, summary, wilson
from calibrant.wire.labelled import OUTSIDE

_TENTHS = tuple(tenth / 10 for tenth in range(11))
_CONFIDENCE_EDGES = (0.0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 1.0)
# Probabilities that agree to this many decimals differ only by rounding.
_DECIMALS = 9
_ROUNDING = 1e-9


def metrics(losses: Losses, weights: Floats) -> Metrics:
    return Metrics.model_validate({"n": len(losses.accuracy), **summary(losses, weights)})


def measures(view: View, evidence: Evidence, is_yes: Bools | None) -> Measures:
    """`is_yes` is given when all answers are nouls, and puts the bands on the probability of yes."""
    losses = view.losses
    weights = evidence.weight
    stated = losses.confidence if is_yes is None else view.on_yes
    happened = losses.accuracy if is_yes is None else is_yes.astype(np.float64)
    rounded = stated.round(_DECIMALS)
    is_between = (rounded >= 0.1) & (rounded <= 0.9)
    usual = metrics(losses, weights)
    spans = intervals(losses, evidence.item, weights) | {"ece_debiased": None}
    debiased = None
    if usual.ece is not None:
        bins = ece_bins(losses.confidence, weights)
        debiased = debiased_ece(losses.confidence, losses.accuracy, bins, evidence.item, weights)
        spans["ece_debiased"] = debiased.low, debiased.high
        spans["ece"] = min(debiased.low, usual.ece), max(debiased.high, usual.ece)
    return Measures(
        **dict(usual),
        ece_debiased=debiased.value if debiased else None,
        intervals=spans,
        binary_brier=None if is_yes is None else np.average(np.square(stated - happened), weights=weights),
        reliability=bands(stated, happened, evidence, _TENTHS),
        accuracy_by_confidence=bands(losses.confidence, losses.accuracy, evidence, _CONFIDENCE_EDGES),
        distinct_probabilities=len(np.unique(rounded)),
        share_between=np.average(is_between, weights=weights) if len(stated) else None,
    )


def bands(stated: Floats, happened: Floats, evidence: Evidence, edges: tuple[float, ...]) -> list[Band]:
    """The bands that hold any answer. The last one includes its upper edge."""
    places = np.searchsorted(edges[1:-1], stated + _ROUNDING)
    found = []
    for at in positions_by(places):
        weights = evidence.weight[at]
        # Counts are in labels, so within a band the weights have a mean of 1.
        shares = weights / weights.mean()
        band = Band(
            low=edges[places[at[0]]],
            high=edges[places[at[0]] + 1],
            n=len(at),
            stated=np.average(stated[at], weights=weights),
            proved=np.average(happened[at], weights=weights),
            interval=wilson(happened[at], evidence.item[at], weights),
            expected=(stated[at] * shares).sum(),
            observed=round(happened[at] @ shares),
        )
        found.append(band)
    return found


def yardsticks(evidence: Evidence) -> Yardsticks | None:
    """The Brier scores of two answers that never look at the state."""
    if not len(evidence):
        return None
    weights = evidence.weight
    width = evidence.width
    is_option = evidence.gold != OUTSIDE
    uniform = 1 + np.where(is_option, -1, 1) / width
    # One code for each pair of a question and a true option.
    stride = int(width.max())
    pairs, codes = np.unique((evidence.question * stride + evidence.gold)[is_option], return_inverse=True)
    counts = np.bincount(codes, weights[is_option])
    base_rates = counts / np.bincount(evidence.question, weights)[pairs // stride]
    return Yardsticks(uniform=np.average(uniform, weights=weights), base_rate=1 - counts @ base_rates / weights.sum())
