"""Do stated probabilities come true, and do they beat a guess?"""

import numpy as np

from calibrant.fitting.sample import Sample
from calibrant.reports.evaluation import View
from calibrant.reports.figures import Band, Measures, Metrics, Yardsticks
from calibrant.stats.arrays import Floats, Ints, positions_by
from calibrant.stats.metrics import Losses, intervals, summary, wilson

_TENTHS = tuple(tenth / 10 for tenth in range(11))
_CONFIDENCE_EDGES = (0.0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 1.0)


def metrics(losses: Losses) -> Metrics:
    return Metrics.model_validate({"n": len(losses.accuracy), **summary(losses)})


def measures(view: View, items: Ints, *, nouls: bool) -> Measures:
    losses = view.losses
    stated, happened = (view.stated, view.happened) if nouls else (losses.confidence, losses.accuracy)
    rounded = stated.round(9)
    return Measures(
        **dict(metrics(losses)),
        intervals=intervals(losses, items),
        binary_brier=float(np.square(stated - happened).mean()) if nouls else None,
        reliability=bands(stated, happened, items, _TENTHS),
        accuracy_by_confidence=bands(losses.confidence, losses.accuracy, items, _CONFIDENCE_EDGES),
        distinct_probabilities=len(np.unique(rounded)),
        share_between=float(((rounded >= 0.1) & (rounded <= 0.9)).mean()) if len(stated) else None,
    )


def bands(stated: Floats, happened: Floats, items: Ints, edges: tuple[float, ...]) -> list[Band]:
    """The bands that hold any answer. The last one includes its upper edge."""
    places = np.searchsorted(edges[1:-1], stated + 1e-9)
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


def yardsticks(sample: Sample) -> Yardsticks | None:
    if not len(sample):
        return None
    pairs, counts = np.unique(sample.question << 32 | sample.gold, return_counts=True)
    totals = np.bincount(sample.question)[pairs >> 32]
    return Yardsticks(
        uniform=1 - (1 / sample.shapes[sample.question, 0]).mean(),
        base_rate=1 - counts @ (counts / totals) / len(sample),
    )
