"""Simulated contenders on the same items."""

import numpy as np

from calibrant.stats.arrays import softmax
from calibrant.wire.answers import as_body
from tests.support.worlds import World, seeded


def asked_again(rows, random, noise, model="simulated"):
    """The rows of World(), each with noise on its logits."""
    question = World().question
    raw = np.array([list(row["response"]["answers"]["q"]["probabilities"].values()) for row in rows])
    noisy = softmax(np.log(raw + 1e-3) + noise * random.standard_normal(raw.shape)).round(2).tolist()
    bodies = [as_body(question, each, each.index(max(each))) for each in noisy]
    return [
        row | {"response": {"model": model, "answers": {"q": body}}} for row, body in zip(rows, bodies, strict=True)
    ]


def twins(seed, items, noise):
    """Two askings of one model, under two names."""
    random = seeded([seed, 5])
    rows = World().rows(random, items)
    return [*asked_again(rows, random, noise, "one"), *asked_again(rows, random, noise, "other")]
