"""Rows of the log as typed records."""

import random
import time
from typing import NamedTuple

from calibrant.wire.jsontext import loads
from calibrant.wire.questions import Question
from calibrant.wire.served import Served


class Decision(NamedTuple):
    """A row of `decisions`. `answers` is the JSON of its Served records, of which `labelable` have options."""

    id: str
    created_at: float
    model: str
    language: str
    calibration_id: int | None
    reference: str | None
    audit: bool
    labelable: int
    state_length: int
    answers: str
    state: str | None

    @property
    def item(self) -> str:
        """Decisions about one ticket stay on one side of every split."""
        return self.reference or self.id

    def served(self) -> list[Served]:
        return [Served(*answer) for answer in loads(self.answers.encode())]


class Entry(NamedTuple):
    """A decision on its way to the log, with the questions that it names."""

    decision: Decision
    questions: list[Question]


class Label(NamedTuple):
    """A row of `labels`. `option` is a position among the question's options, and `dist` the JSON of their shares."""

    decision_id: str
    question: str
    source: str
    option: int
    dist: str | None
    loss: float | None
    random: bool
    created_at: float
    superseded: bool = False


def id_at(moment: float) -> str:
    """What every id made after `moment` sorts above."""
    return f"{min(max(int(moment * 1e6), 0), 16**14 - 1):014x}"


def just_after(decision: str) -> str:
    """What sorts between this id and the next."""
    return f"{decision}0"


def new_id() -> tuple[str, float]:
    now = time.time()
    return id_at(now) + f"{random.getrandbits(72):018x}", now
