"""The record of what each answer got."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from calibrant.wire.answers import Answer

Note: TypeAlias = Literal[
    "no_calibration",
    "unseen_model",
    "unseen_question",
    "unseen_language",
    "needs_text",
    "level_not_fitted",
    "not_calibratable",
    "suspended",
    "held_for_audit",
]
# For a person. Each follows "the answer".
NOTE_MEANINGS: dict[Note, str] = {
    "no_calibration": "passed through, since no calibration was active",
    "unseen_model": "came from a model that the calibration was not fitted on",
    "unseen_question": "was to a wording that the calibration was not fitted on",
    "unseen_language": "was in a language that the calibration was not fitted on",
    "needs_text": "had no words in its state that the calibration could read",
    "level_not_fitted": "was asked for at a level that its group has not earned",
    "not_calibratable": "had no probabilities that could be calibrated",
    "suspended": "was given while its promise was suspended",
    "held_for_audit": "was sure enough to automate, and was drawn for a person to check",
}
Scope: TypeAlias = Literal["segment", "question_language", "question", "pooled", "imported"]
Trust: TypeAlias = Literal["high", "moderately_high", "medium", "low"]
# The numbers that a model shows of its own workings, by the name of the layer.
Layers: TypeAlias = dict[str, list[float]]


# The ways in which an answer leaves: for a person; the same, and drawn for audit; held back from automation by the
# audit; automated.
LANES = range(4)
HANDLED, DRAWN, HELD, AUTOMATED = LANES
# It ends the name of a run in which a segment's answers are numbered apart from all others.
APART = "+"


def is_apart(run: str | None) -> bool:
    return run is not None and run.endswith(APART)


class Turn(NamedTuple):
    """An answer's lane, and how many answers of its stream went down each lane before it.

    `points_before` sums the raw confidence of all those, in hundredths.
    """

    lane: int
    handled: int
    drawn: int
    held: int
    automated: int
    points_before: int

    @staticmethod
    def points(confidence: float) -> int:
        return round(100 * confidence) if confidence < 1 else 100


class Grant(NamedTuple):
    """The reply to one ask. If the promise was `made`, `level` is the one promised; if not, the one asked for.

    `labels_needed` says how many would earn it, where that is known. The log does not keep that.
    """

    level: float
    made: bool
    labels_needed: int | None = None

    @property
    def promised(self) -> float | None:
        return self.level if self.made else None


class Prediction(NamedTuple):
    """How far an answer is expected to lie from the truth, and the bucket that this puts it in."""

    expected_error: float
    trust: Trust


@dataclass(slots=True)
class Served:
    """What was decided for one answer. Options are positions among its question's.

    `answer` is None for one that could not be calibrated, which is kept whole in `verbatim`. `probabilities` is None
    when the raw ones were served. `grants` are by the key of their topic. `members` is the set, most probable first.
    `mark` stands for the group, if it read the state's words; its `belief` is then kept too, if that was not served.
    The log does not keep `scope`.
    """

    name: str
    answer: Answer | None = None
    probabilities: list[float] | None = None
    top: int = 0
    group: str | None = None
    scope: Scope | None = None
    note: Note | None = None
    grants: Mapping[str, Grant] = field(default_factory=dict)
    members: list[int] | None = None
    automate: bool | None = None
    prediction: Prediction | None = None
    layers: Layers | None = None
    verbatim: Any = None
    mark: str | None = None
    belief: list[float] | None = None
    turn: Turn | None = None

    @property
    def upstream_choice(self) -> str | None:
        """The model's own top option, where another is served."""
        answer = self.answer
        return answer.question.options[answer.top] if answer and answer.top != self.top else None
