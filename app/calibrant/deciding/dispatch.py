"""Draw decisions for audit, and number each answer by the way that it leaves.

The numbers are what lets labels be trusted later: from the labelled answers alone, they show how many others went to
people in between and have no label, and how many were automated.
"""

import secrets
from collections.abc import Mapping
from random import Random
from typing import NamedTuple

from calibrant.deciding.case import Case
from calibrant.wire.served import AUTOMATED, DRAWN, HANDLED, HELD, Served, Turn

_MOST_STREAMS = 20_000
_RUN_BYTES = 5


class Draw(NamedTuple):
    """Whether a decision is in the audit sample, and the chance that it had. `run` names the numbering in use."""

    audit: bool
    audit_rate: float
    run: str


class Dispatcher:
    """One for each worker. A stream is its answers with one traffic key."""

    def __init__(self, audit_rate: float, random: Random | None = None) -> None:
        self._audit_rate = audit_rate
        self._random = random or Random()
        self._start_run()

    def dispatch(self, case: Case, answers: list[Served], raised_rates: Mapping[str, float]) -> Draw:
        """Gives each answer its turn, and holds it back if it is drawn. `raised_rates` are by group."""
        audit_rate = self._audit_rate
        if raised_rates:
            audit_rate = max([audit_rate, *(raised_rates.get(served.group or "", 0) for served in answers)])
        audit = self._random.random() < audit_rate
        if len(self._totals) > _MOST_STREAMS:
            self._start_run()
        for served in answers:
            if served.answer is None:
                continue
            if not served.automate:
                lane = DRAWN if audit else HANDLED
            elif audit:
                lane = HELD
                served.automate = False
                served.note = "held_for_audit"
            else:
                lane = AUTOMATED
            # By the question's key alone, so that no wording is held on to.
            stream = case.model, served.answer.question.key, case.language
            totals = self._totals.get(stream) or self._totals.setdefault(stream, [0, 0, 0, 0, 0])
            served.turn = Turn(lane, *totals)
            totals[lane] += 1
            totals[-1] += Turn.points(served.answer.raw[served.answer.top])
        return Draw(audit, audit_rate, self._run)

    def _start_run(self) -> None:
        self._run = secrets.token_hex(_RUN_BYTES)
        # By stream, the fields of its next Turn after the lane.
        self._totals: dict[tuple[str, str, str], list[int]] = {}
