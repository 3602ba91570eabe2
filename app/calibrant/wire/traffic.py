"""What tells one kind of traffic from another."""

from typing import NamedTuple

from calibrant.wire.questions import Question


class TrafficKey(NamedTuple):
    """All that decides how an answer is calibrated: answers with equal keys get the same scaling and promises."""

    model: str
    question: Question
    language: str
