"""Which contenders are surely better than which, by calibrated log loss."""

from itertools import permutations
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from calibrant.comparing.trial import Trial
from calibrant.stats.arrays import Bools, mean_and_error

# Equal contenders should tie 19 times in 20. Two fits of one model differ a little by luck, which no error by item
# shows. So the test takes half of that risk, and a lead must also pass a share of the loss. Simulations check both.
_RISK = 0.025
_LEAST_LEAD = 0.01
# A choice: with fewer items, a normal interval means little.
FEWEST_ITEMS = 20


class Ranking(NamedTuple):
    """On the answers (n,) that are `among` those of every trial. `wins` are pairs of positions, the better first."""

    among: Bools
    nll: list[float]
    wins: frozenset[tuple[int, int]]

    @property
    def ranks(self) -> list[int]:
        return [1 + sum(loser == at for _, loser in self.wins) for at in range(len(self.nll))]


def ranking_of(trials: list[Trial]) -> Ranking | None:
    """None with too few items."""
    among = np.logical_and.reduce([trial.is_measured for trial in trials])
    shared = trials[0].evidence.take(among)
    if shared.items < FEWEST_ITEMS:
        return None
    losses = [trial.calibrated.soft_nll[among] for trial in trials]
    means = [float(np.average(loss, weights=shared.say)) for loss in losses]
    pairs = list(permutations(range(len(trials)), 2))

    def beats(one: int, other: int) -> bool:
        lead, error = mean_and_error(losses[other] - losses[one], shared.item, shared.say)
        return lead > max(NormalDist().inv_cdf(1 - _RISK / len(pairs)) * error, _LEAST_LEAD * means[other])

    return Ranking(among, means, frozenset(pair for pair in pairs if beats(*pair)))
