"""Fit on simulated labels, and measure the promises that the service would make against the known truth."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from calibrant.promises.asks import Ask
from calibrant.promises.coverage import Coverage
from calibrant.promises.error import ErrorBound
from calibrant.stats.arrays import pick
from tests.support import writers
from tests.support.worlds import World, fitted, population, seeded

LEVELS = (0.8, 0.9, 0.95)
ERRORS = (0.02, 0.05, 0.1, 0.2)
WORLDS = (
    World("noul", 2, signal=1.6),
    World("choice", 4, lean=0.8),
    World("choice", 16, signal=4, noise=1.5, lean=1.5),
    World("score", 5),
    World("choice", 8, signal=8, noise=1.0, sharpness=1.3),
    # Nearly all answers round to 1, and their error rate lies just above 0.1: the hardest case for a bound.
    World("choice", 3, signal=5.5, sharpness=8, noise=1.2),
)
POPULATION = 20_000
_UNSURE = World("choice", 4, signal=3.5, noise=2)
# The keywords of a study.
TEXT_CASES = {
    "Useful": {"items": 600, "worlds": [replace(_UNSURE, writer=writers.useful)]},
    "Useless": {"items": 600, "worlds": [replace(_UNSURE, writer=writers.useless)]},
    "Only rare words tell": {"items": 600, "worlds": [replace(_UNSURE, writer=writers.rarely_telling)]},
    "Useful, each ticket resent four times": {
        "items": 300,
        "worlds": [replace(_UNSURE, writer=writers.useful)],
        "label": writers.resent,
    },
    "Useless, each ticket resent four times": {
        "items": 300,
        "worlds": [replace(_UNSURE, writer=writers.useless)],
        "label": writers.resent,
    },
    "Useless, in bursts of 25": {
        "items": 80,
        "worlds": [replace(_UNSURE, writer=writers.useless)],
        "label": partial(writers.resent, times=25),
    },
}


class Study(NamedTuple):
    """By level, a value for each fit: its true coverage, whether it broke its error bound, and what it automated."""

    coverage: dict
    broken: dict
    automated: dict
    reads_text: list


def study(items, rounded, fits, worlds=WORLDS, copies=1, jitter=0.0, label=None):
    """`label` is given the random generator and all answers, and gives those that get a label."""
    found = Study(defaultdict(list), defaultdict(list), defaultdict(list), [])
    for seed in range(fits):
        world = replace(worlds[seed % len(worlds)], rounded=rounded)
        random = seeded([seed, items, copies])
        answers = world.answers(random, items, copies, jitter)
        calibrator = fitted(label(random, answers) if label else answers)
        route = calibrator.route(world.traffic())
        _measure(route, *population(world, random, route, *world.draw(random, POPULATION, 1, jitter)), found)
    return found


def _measure(route, calibrated, true, found):
    found.reads_text.append(route.lexicon is not None)
    for level in LEVELS:
        ask = Ask(Coverage, level)
        if route.offer(ask).grant.made:
            found.coverage[level].append((route.decide(calibrated, ask).sets * true).sum(axis=1).mean())
    chance_of_error = 1 - pick(true, calibrated.top)
    for level in ERRORS:
        automated = route.decide(calibrated, Ask(ErrorBound, level)).automate
        found.broken[level].append(automated.any() and chance_of_error[automated].mean() > level)
        found.automated[level].append(automated.mean())
