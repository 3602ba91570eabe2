"""Draw decisions for audit, and number each answer by the way that it leaves.

The numbers are what lets labels be trusted later: from the labelled answers alone, they show how many others went to
people in between and have no label, and how many were automated.
"""

import secrets
from collections.abc import Mapping
from random import Random
from typing import NamedTuple

from calibrant.deciding.case import Case
from calibrant.wire.served import APART, AUTOMATED, DRAWN, HANDLED, HELD, Served, Turn

_MOST_STREAMS = 20_000
_RUN_BYTES = 5
# A segment is numbered apart once it has come this often, while so few are. Sightings are kept for so many. Choices.
_SIGHTINGS_FOR_STREAMS = 10
_MOST_APART = 500
_MOST_SIGHTED = 2000


class Draw(NamedTuple):
    """Whether a decision is in the audit sample, and the chance that it had. `run` names the numbering in use."""

    audit: bool
    audit_rate: float
    run: str


class Dispatcher:
    """One for each worker. A stream is its answers of one family of traffic.

    A busy segment has streams of its own, since its labels may come in their own way. The others share theirs: a stream
    of a few answers would show nothing.
    """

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
        segment = case.segment if case.segment and self._is_apart(case.segment, answers) else None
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
            stream = case.model, served.answer.question.identity, case.language, segment
            totals = self._totals.get(stream) or self._totals.setdefault(stream, [0, 0, 0, 0, 0])
            served.turn = Turn(lane, *totals)
            totals[lane] += 1
            totals[-1] += Turn.points(served.answer.raw[served.answer.top])
        return Draw(audit, audit_rate, self._run + APART if segment else self._run)

    def _is_apart(self, segment: str, answers: list[Served]) -> bool:
        if segment in self._apart:
            return True
        if len(self._sightings) > _MOST_SIGHTED:
            self._sightings.clear()
        sightings = self._sightings[segment] = self._sightings.get(segment, 0) + 1
        is_busy = sightings >= _SIGHTINGS_FOR_STREAMS and len(self._apart) < _MOST_APART
        if is_busy or any(served.scope == "segment" for served in answers):
            self._apart.add(segment)
        return segment in self._apart

    def _start_run(self) -> None:
        self._run = secrets.token_hex(_RUN_BYTES)
        # By stream, the fields of its next Turn after the lane.
        self._totals: dict[tuple[str, str, str, str | None], list[int]] = {}
        self._apart: set[str] = set()
        self._sightings: dict[str, int] = {}
