"""Do fitted promises hold? Fit many times on simulated labels, and measure each fit against the known truth.

usage: python -m benchmarks.guarantees [FITS_FOR_EACH_ROW]
"""

import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np

from calibrant.stats.arrays import pick
from calibrant.stats.conformal import members
from tests.support.worlds import World, fitted, seeded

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


def trial(world, items, seed, copies=1, jitter=0.0):
    """For one fit: the true coverage by level, and the true error and share automated by error level."""
    random = seeded([seed, items, copies])
    route = fitted(world.answers(random, items, copies, jitter)).route(world.model, world.question, "en")
    raw, true, _ = world.draw(random, POPULATION, 1, jitter)
    top = raw.argmax(axis=1)
    probabilities, belief = route.scaling(raw, top)
    coverage = {
        level: (members(belief, world.question.ordered, top, threshold) * true).sum(axis=1).mean()
        for level, threshold in route.group.coverage.pairs
        if level in LEVELS
    }
    errors = dict.fromkeys(ERRORS, (0.0, 0.0))
    for level, cut in route.group.max_error.pairs:
        if level in ERRORS and (automated := pick(probabilities, top) >= cut).any():
            errors[level] = 1 - pick(true, top)[automated].mean(), automated.mean()
    return coverage, errors


def study(items, rounded, fits, worlds=WORLDS, **copies):
    """Coverage of each fit by level; and by error level, whether each fit broke its bound, and what it automated."""
    coverage, broken, automated = defaultdict(list), defaultdict(list), defaultdict(list)
    for seed in range(fits):
        covered, errors = trial(replace(worlds[seed % len(worlds)], rounded=rounded), items, seed, **copies)
        for level, value in covered.items():
            coverage[level].append(value)
        for level, (error, share) in errors.items():
            broken[level].append(error > level)
            automated[level].append(share)
    return coverage, broken, automated


def main(fits=500):
    print(
        "| Items | Answers |",
        " | ".join(f"Coverage at {each}" for each in LEVELS),
        "| Bound broken | Automated at 0.1 |",
    )
    print("|---" * (len(LEVELS) + 4) + "|")
    cases = [(items, rounded, {}) for items in (20, 50, 150, 500, 2000) for rounded in (True, False)]
    cases += [(60, True, {"copies": 4, "jitter": jitter}) for jitter in (0.0, 1.0)]
    for items, rounded, copies in cases:
        coverage, broken, automated = study(items, rounded, fits, **copies)
        kind = "rounded" if rounded else "exact"
        if copies:
            kind = f"4 {'noisy' if copies['jitter'] else 'identical'} copies each"
        cells = [f"{np.mean(each):.3f}" if (each := coverage[level]) else "none" for level in LEVELS]
        worst = max(map(np.mean, broken.values()))
        print(f"| {items:,} | {kind} | {' | '.join(cells)} | {worst:.1%} | {np.mean(automated[0.1]):.0%} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
