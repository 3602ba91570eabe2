"""How far answers move when they are asked again."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from calibrant.calibration.groups import Route
from calibrant.comparing.figures import Movement, Repeats
from calibrant.comparing.trial import Trial
from calibrant.evidence.columns import Evidence
from calibrant.promises.asks import Ask
from calibrant.stats.arrays import Floats, normalised, pick

_BAND_EDGES = (0, 0.5, 0.7, 0.9, 0.99, 1)


class _Moves(NamedTuple):
    """All (n,). `confidence` and `variance` are over the askings. The last three are shares of their pairs."""

    say: Floats
    confidence: Floats
    variance: Floats
    moved: Floats
    top_flips: Floats
    automate_flips: Floats


def repeats_of(trial: Trial, repeats: list[Evidence], bound: Ask) -> Repeats:
    """`bound` is the ask for automation."""
    moves = _Moves._make(np.concatenate(column) for column in zip(*_moves(trial, repeats, bound), strict=True))
    band = np.digitize(moves.confidence, _BAND_EDGES[1:-1])
    bands = [
        _movement(_Moves._make(column[band == at] for column in moves), low, high)
        for at, (low, high) in enumerate(pairwise(_BAND_EDGES))
        if (band == at).any()
    ]
    return Repeats(overall=_movement(moves, 0, 1), bands=bands)


def _moves(trial: Trial, repeats: list[Evidence], bound: Ask) -> Iterator[_Moves]:
    for fitted in trial.groups:
        own = fitted.evidence
        takes = [own, *(repeat.take(trial.places(fitted)) for repeat in repeats)]
        route = Route(group=fitted.groups[None])
        # A question that names no options has those of each answer.
        is_alike = np.logical_and.reduce([take.width == own.width for take in takes])
        for block in own.blocks(among=np.flatnonzero(is_alike)):
            askings = [replace(block, evidence=take) for take in takes]
            raw = np.stack([normalised(asking.raw) for asking in askings])
            likeliest = raw.mean(axis=0).argmax(axis=1)
            on_likeliest = np.stack([pick(each, likeliest) for each in raw])
            served = [fitted.scalings.under_final(asking) for asking in askings]
            yield _Moves(
                say=own.say[block.at],
                confidence=on_likeliest.mean(axis=0),
                variance=on_likeliest.var(axis=0, ddof=1),
                moved=_differing(on_likeliest),
                top_flips=_differing(np.stack([each.top for each in served])),
                automate_flips=_differing(np.array([route.decide(each, bound).automate for each in served])),
            )


def _differing(values: NDArray[Any]) -> Floats:
    """Values (askings, n) give the share (n,) of pairs of askings that differ."""
    shares: Floats = np.mean([one != other for one, other in combinations(values, 2)], axis=0)
    return shares


def _movement(moves: _Moves, low: float, high: float) -> Movement:
    def mean(values: Floats) -> float:
        return float(np.average(values, weights=moves.say))

    return Movement(
        low=low,
        high=high,
        n=len(moves.say),
        spread=mean(moves.variance) ** 0.5,
        moved=mean(moves.moved),
        top_flips=mean(moves.top_flips),
        automate_flips=mean(moves.automate_flips),
    )
