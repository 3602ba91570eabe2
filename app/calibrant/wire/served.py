"""What a caller asks of Calibrant, and the record of what each answer got."""

from typing import Any, Literal, NamedTuple, TypeAlias

Note: TypeAlias = Literal[
    "no_calibration", "unseen_model", "unseen_question", "unseen_language", "level_not_fitted", "not_calibratable"
]
Scope: TypeAlias = Literal["question_language", "question", "pooled", "imported"]
Trust: TypeAlias = Literal["high", "moderately_high", "medium", "low"]


class Asks(NamedTuple):
    coverage: float | None = None
    max_error: float | None = None
    trust: bool = False


class Served(NamedTuple):
    """One answer as the log keeps it: a JSON array in this order, so new fields go last and have defaults.

    `question` is a key, and None for an answer that could not be calibrated, which is kept whole in `verbatim`.
    Options are positions among the question's. `probabilities` is None when the raw ones were served.
    The `unmet` levels were asked for and not given.
    """

    name: str
    question: str | None
    raw: list[float]
    raw_top: int
    probabilities: list[float] | None
    top: int
    group: str | None
    note: Note | None
    members: list[int] | None = None
    coverage: float | None = None
    automate: bool | None = None
    max_error: float | None = None
    expected_error: float | None = None
    trust: Trust | None = None
    unmet_coverage: float | None = None
    unmet_max_error: float | None = None
    activations: dict[str, list[float]] | None = None
    verbatim: Any = None
