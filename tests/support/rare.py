"""Fit on labels in which one option is rare, and measure all three promises of one request against the known truth."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from calibrant.promises.asks import Ask
from calibrant.promises.coverage import Coverage
from calibrant.promises.error import ErrorBound
from calibrant.promises.recall import Recall
from calibrant.stats.arrays import pick
from tests.support.worlds import World, fitted, population, seeded

RARE = 1
SHARES = (0.01, 0.02, 0.05, 0.1, 0.2)
RECALLS = (0.8, 0.9, 0.95)
COVERAGE = 0.9
MAX_ERROR = 0.05
WORLDS = (
    World("noul", 2, signal=2.5, noise=1),
    World("noul", 2, signal=3.5, noise=1.5, rounded=False),
    World("choice", 2, signal=2, noise=0.5, sharpness=1, rounded=False),
    World("choice", 4, signal=7, noise=1.5, rounded=False),
)
_POPULATION = 50_000


class Result(NamedTuple):
    """What is truly so of one fit at one level of recall. `error` is 0 where nothing is automated."""

    recall: float
    coverage: float
    error: float
    automated: float


@cache
def with_share(world, share):
    """The same world, but the option RARE is the truth this often."""

    def leaning(tilt):
        return replace(world, tilt=tilt, lean=tilt)

    return leaning(brentq(lambda tilt: leaning(tilt).draw(seeded(), 20_000)[1][:, RARE].mean() - share, -5, 60))


def audited(raw, rate=0.05):
    """People label the least confident fifth, and an audit the rest."""
    confidence = raw.max(axis=1)
    return np.where(confidence >= np.quantile(confidence, 0.2), rate, 1.0)


def trial(seed, share, positives, chances=None, worlds=WORLDS):
    """By level, for those that are promised. The traffic behind the labels holds about this many `positives`."""
    world = with_share(worlds[seed % len(worlds)], share)
    random = seeded([seed, positives, round(100 * share)])
    route = fitted(world.answers(random, round(positives / share), chances=chances)).route(world.traffic())
    calibrated, true = population(world, random, route, *_population(world))
    found = {}
    for level in RECALLS:
        recall = Ask(Recall, level, RARE)
        if not route.offer(recall).grant.made:
            continue
        ruling = route.decide(calibrated, Ask(Coverage, COVERAGE), Ask(ErrorBound, MAX_ERROR), recall)
        # Without the set that coverage adds, which could only flatter it.
        is_kept = route.decide(calibrated, recall).sets[:, RARE] & ~(ruling.automate & (calibrated.top != RARE))
        found[level] = Result(
            recall=np.average(is_kept, weights=true[:, RARE]),
            coverage=(ruling.sets * true).sum(axis=1).mean(),
            error=1 - pick(true, calibrated.top)[ruling.automate].mean() if ruling.automate.any() else 0.0,
            automated=ruling.automate.mean(),
        )
    return found


def summary(trials, level):
    """The mean of each figure, but for `error` the share of fits that break the bound."""
    results = [each[level] for each in trials if level in each]
    means = Result(*np.mean(results, axis=0))
    return means._replace(error=np.mean([each.error > MAX_ERROR for each in results]))


@cache
def _population(world):
    return world.draw(seeded(7), _POPULATION)
