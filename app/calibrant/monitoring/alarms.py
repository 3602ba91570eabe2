"""Each alarm in words: what moved, when, and from what to what."""

from collections.abc import Iterator
from typing import NamedTuple

from calibrant.calibration.lookup import Calibrator
from calibrant.monitoring.status import GroupStatus
from calibrant.wire.questions import question_from


class Alarm(NamedTuple):
    """`began_at` is about when the trouble began, where the monitor knows more than when it was `raised_at`."""

    group: str
    text: str
    raised_at: float | None = None
    began_at: float | None = None
    is_suspension: bool = False


def alarms_of(groups: list[GroupStatus], calibrator: Calibrator) -> Iterator[Alarm]:
    """Suspensions first."""
    for group in groups:
        for each in group.suspensions:
            if each.origin == "evidence":
                yield Alarm(group.name, f"{each.reason}.", each.created_at, each.details.since, is_suspension=True)
    for group in groups:
        for move, raised_at in group.moves:
            answers = move.answers(_titles(calibrator, group.name))
            yield Alarm(group.name, f"The share of {answers} went from {move.before:.0%} to {move.now:.0%}.", raised_at)
        if "ece" in group.alarms and group.ece is not None:
            yield Alarm(group.name, f"Stated confidence is off by {100 * group.ece:.0f} points on average.")


def _titles(calibrator: Calibrator, name: str) -> dict[str, str]:
    """By option, for a group of one question."""
    group = calibrator.groups.get(name)
    for key, _ in group.serves if group else ():
        if key in calibrator.questions:
            question = question_from(calibrator.questions[key].wording)
            return dict(zip(question.options, question.titles, strict=True))
    return {}
