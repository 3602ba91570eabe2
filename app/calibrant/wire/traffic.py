"""What tells one kind of traffic from another."""

from typing import NamedTuple

from calibrant.wire.questions import Question


class Family(NamedTuple):
    """Traffic that differs only in its segment and its wording. `question` is an identity."""

    model: str
    question: str
    language: str


class TrafficKey(NamedTuple):
    """All that decides how an answer is calibrated: answers with equal keys get the same scaling and promises."""

    model: str
    question: Question
    language: str
    segment: str | None = None

    @property
    def family(self) -> Family:
        return Family(self.model, self.question.identity, self.language)
