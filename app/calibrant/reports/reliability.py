"""Do stated probabilities come true, and do they beat a guess?"""

import numpy as np

from calibrant.evidence.columns import Evidence
from calibrant.reports.evaluation import View
from calibrant.reports.figures import Band, Measures, Metrics, Yardsticks
from calibrant.stats.arrays import Bools, Floats, Ints, positions_by
from calibrant.stats.metrics import Losses, intervals, summary, wilson

_TENTHS = tuple(tenth / 10 for tenth in range(11))
_CONFIDENCE_EDGES = (0.0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 1.0)
# Probabilities that agree to this many decimals differ only by rounding.
_DECIMALS = 9
_ROUNDING = 1e-9


def metrics(losses: Losses) -> Metrics:
    return Metrics.model_validate({"n": len(losses.accuracy), **summary(losses)})


def measures(view: View, items: Ints, is_yes: Bools | None) -> Measures:
    """`is_yes` is given when all answers are nouls, and puts the bands on the probability of yes."""
    losses = view.losses
    stated = losses.confidence if is_yes is None else view.on_yes
    happened = losses.accuracy if is_yes is None else is_yes.astype(np.float64)
    rounded = stated.round(_DECIMALS)
    is_between = (rounded >= 0.1) & (rounded <= 0.9)
    return Measures(
        **dict(metrics(losses)),
        intervals=intervals(losses, items),
        binary_brier=None if is_yes is None else float(np.square(stated - happened).mean()),
        reliability=bands(stated, happened, items, _TENTHS),
        accuracy_by_confidence=bands(losses.confidence, losses.accuracy, items, _CONFIDENCE_EDGES),
        distinct_probabilities=len(np.unique(rounded)),
        share_between=float(is_between.mean()) if len(stated) else None,
    )


def bands(stated: Floats, happened: Floats, items: Ints, edges: tuple[float, ...]) -> list[Band]:
    """The bands that hold any answer. The last one includes its upper edge."""
    places = np.searchsorted(edges[1:-1], stated + _ROUNDING)
    return [
        Band(
            low=edges[places[at[0]]],
            high=edges[places[at[0]] + 1],
            n=len(at),
            stated=stated[at].mean(),
            proved=happened[at].mean(),
            interval=wilson(happened[at], items[at]),
            expected=stated[at].sum(),
            observed=int(happened[at].sum()),
        )
        for at in positions_by(places)
    ]


def yardsticks(evidence: Evidence) -> Yardsticks | None:
    """A constant answer's Brier score is one minus the mean probability that it gives to the truth."""
    if not len(evidence):
        return None
    width = evidence.width
    # One code for each pair of a question and a true option.
    stride = int(width.max())
    pairs, counts = np.unique(evidence.question * stride + evidence.gold, return_counts=True)
    base_rates = counts / np.bincount(evidence.question)[pairs // stride]
    return Yardsticks(uniform=1 - (1 / width).mean(), base_rate=1 - counts @ base_rates / len(evidence))
