"""Simulated models whose true probabilities are known."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calibrant.calibration.lookup import read_calibrator
from calibrant.evidence.collect import collect
from calibrant.fitting.fit import fit
from calibrant.rows.inputs import Inputs
from calibrant.rows.row import LeftOut
from calibrant.stats.arrays import softmax
from calibrant.stats.scaling import one_hot
from calibrant.wire.answers import as_body
from calibrant.wire.labelled import LabelledAnswer, Truth
from calibrant.wire.prose import words_of
from calibrant.wire.questions import read_question
from calibrant.wire.traffic import TrafficKey


@dataclass(frozen=True)
class World:
    """A model that sees the true logits through noise, leans towards some options, and overstates them."""

    kind: str = "choice"
    width: int = 5
    signal: float = 3.0
    noise: float = 0.7
    sharpness: float = 2.0
    lean: float = 0.0
    # How far the truth itself leans in that way.
    tilt: float = 0.0
    rounded: bool = True
    instructions: str = "Which one?"
    model: str = "simulated"
    segment: str | None = None
    # Given the random generator and the labels, it writes each one's state.
    writer: Callable | None = None

    @property
    def asked(self):
        criteria = {
            "choice": {f"o{at:03}": None for at in range(self.width)},
            "score": list("abcdefghij"[: self.width]),
        }
        return {"type": self.kind, "instructions": self.instructions} | (
            {"criteria": criteria[self.kind]} if self.kind in criteria else {}
        )

    @cached_property
    def question(self):
        return read_question(self.asked, {})

    def traffic(self, language="en"):
        return TrafficKey(self.model, self.question, language, self.segment)

    def draw(self, random, items, copies=1, jitter=0.0):
        """Raw probabilities, true probabilities and labels. An item's copies share their label."""
        logits = self.signal * random.standard_normal((items, self.width))
        if self.kind == "score":
            logits = -self.signal / 3 * np.square(np.arange(self.width) - random.uniform(0, self.width - 1, (items, 1)))
        true = softmax(logits + self.tilt * np.cos(2 * np.arange(self.width)))
        gold = (true.cumsum(axis=1) < random.random((items, 1))).sum(axis=1).clip(max=self.width - 1)
        seen = (
            logits + self.noise * random.standard_normal(logits.shape) + self.lean * np.cos(2 * np.arange(self.width))
        )
        seen, true, gold = (np.repeat(each, copies, axis=0) for each in (seen, true, gold))
        raw = softmax(self.sharpness * (seen + jitter * random.standard_normal(seen.shape)))
        return raw.round(2) if self.rounded else raw, true, gold

    def states(self, random, gold):
        return self.writer(random, gold) if self.writer else [None] * len(gold)

    def answers(self, random, items, copies=1, jitter=0.0, language="en", name="q", chances=None):
        """`chances` gives each of the raw answers its chance of a label, and weighs those that get one."""
        raw, _, gold = self.draw(random, items, copies, jitter)
        weights = np.ones(len(gold))
        if chances:
            is_labelled = random.random(len(gold)) < chances(raw)
            raw, gold, weights = raw[is_labelled], gold[is_labelled], 1 / chances(raw)[is_labelled]
        traffic = self.traffic(language)
        batch = random.integers(1 << 60)
        states = self.states(random, gold)
        return [
            LabelledAnswer(
                decision=f"{batch}-{at}",
                item=f"{batch}-{at // copies}",
                name=name,
                traffic=traffic,
                raw=probabilities,
                top=probabilities.index(max(probabilities)),
                truth=Truth(label, weight=float(weights[at])),
                state=states[at],
            )
            for at, (probabilities, label) in enumerate(zip(raw.tolist(), gold.tolist(), strict=True))
        ]

    def rows(self, random, items, language="en", name="q"):
        asked = self.asked
        return [
            {
                "id": each.decision,
                "lang": language,
                "state": each.state or f"Ticket {each.decision}",
                "questions": {name: asked},
                "targets": {name: {"label": each.traffic.question.options[each.truth.gold]}},
                "response": {"model": self.model, "answers": {name: body_of(each)}},
            }
            | ({"segment": self.segment} if self.segment else {})
            for each in self.answers(random, items)
        ]


def population(world, random, route, raw, true, gold):
    """What a route makes of answers, and their true probabilities. With text, only the labels are known."""
    from_text = None
    if route.lexicon:
        from_text = route.lexicon.read([words_of(state) for state in world.states(random, gold)]).logits
        true = one_hot(gold, raw.shape[1])
    return route.calibrate(raw, raw.argmax(axis=1), world.question.ordered, from_text), true


def body_of(answer):
    return as_body(answer.traffic.question, answer.raw, answer.top)


def seeded(seed=0):
    return np.random.default_rng(seed)


def fitted(answers, **options):
    """Through the file's bytes, as a service would get it."""
    return read_calibrator(fit(collect(answers), **options).file.to_bytes())


def labelled_in(rows):
    """The labelled answers of anything that the library reads."""
    return [answer for row in Inputs(rows) for answer in row.labelled(LeftOut(), raw_only=True)]


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
