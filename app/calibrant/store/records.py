"""Rows of the log as typed records."""

import random
from typing import NamedTuple

from calibrant.wire.labelled import Said
from calibrant.wire.questions import Question
from calibrant.wire.traffic import TrafficKey

# An id is its time in microseconds and then random bits, both in hexadecimal.
_TIME_DIGITS = 14
_RANDOM_DIGITS = 18


class Decision(NamedTuple):
    """A row of `decisions`. `answers` is written by `codecs`; `labelable` counts those of them that have options.

    `run` names the numbering that its answers' turns belong to, and `fingerprint` stands for the state of one with no
    reference. These and `audit_rate` are None in a decision from schema 0001.
    """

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
    audit_rate: float | None = None
    run: str | None = None
    fingerprint: str | None = None
    segment: str | None = None
    # Images beside the state, which the log does not keep.
    has_images: bool | None = None

    @property
    def item(self) -> str:
        """Decisions about one ticket stay on one side of every split."""
        return self.reference or self.id

    def traffic(self, question: Question) -> TrafficKey:
        return TrafficKey(self.model, question, self.language, self.segment)


class Entry(NamedTuple):
    """A decision on its way to the log, with the questions that it names."""

    decision: Decision
    questions: list[Question]


class Label(NamedTuple):
    """A row of `labels`. `option` is a position among the question's options, and `dist` the JSON of their shares.

    `sampling` is None in a label from schema 0001. `random` is false for one that was set apart from any sample.
    """

    decision_id: str
    question: str
    source: str
    option: int
    dist: str | None
    loss: float | None
    random: bool
    created_at: float
    superseded: bool = False
    sampling: Said | None = None

    @property
    def said(self) -> Said:
        return self.sampling or ("trusted" if self.random else "other")

    @property
    def key(self) -> tuple[str, str, str]:
        """A later label with the same key corrects this one."""
        return self.decision_id, self.question, self.source


def id_at(moment: float) -> str:
    """What every id made after `moment` sorts above."""
    microseconds = min(max(int(moment * 1e6), 0), 16**_TIME_DIGITS - 1)
    return microseconds.to_bytes(_TIME_DIGITS // 2).hex()


def moment_of(decision: str) -> float:
    return int(decision[:_TIME_DIGITS], 16) / 1e6


def just_after(decision: str) -> str:
    """What sorts between this id and the next."""
    return f"{decision}0"


def new_id(moment: float) -> str:
    return id_at(moment) + random.randbytes(_RANDOM_DIGITS // 2).hex()
