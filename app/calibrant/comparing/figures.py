"""A comparison as data: what `compare --json` prints."""

from typing import Literal, TypeAlias

from pydantic import Field

from calibrant.reports.figures import Figure, Interval

Measure: TypeAlias = Literal[
    "nll",
    "brier",
    "accuracy",
    "raw_nll",
    "raw_brier",
    "raw_accuracy",
    "set_size",
    "automated",
    "certain",
    "seconds",
    "tokens",
    "cost",
]


class Reading(Figure):
    value: float
    difference: float | None = Field(description="From the first contender, on the same answers")
    interval: Interval | None = Field(description="Of that difference: 95%, paired, by item")


class Movement(Figure):
    """How `n` answers move when asked again. Their mean raw confidence lies from `low` up to `high`.

    Each share is the chance that two askings differ.
    """

    low: float
    high: float
    n: int
    spread: float = Field(description="The standard deviation of the likeliest option's raw probability")
    moved: float = Field(description="In that probability")
    top_flips: float = Field(description="In the top option that is served")
    automate_flips: float


class Repeats(Figure):
    overall: Movement
    bands: list[Movement]


class Contender(Figure):
    name: str
    models: list[str] = Field(description="As its replies name them")
    rank: int = Field(description="One more than the number of contenders whose calibrated log loss is surely lower")
    unanswered: int = Field(description="Labelled answers that another contender gave, and this one did not")
    distinct_probabilities: int
    readings: dict[Measure, Reading]
    repeats: Repeats | None


class KeyRanking(Figure):
    """Under one source's labels alone. The lists are in the contenders' order."""

    source: str
    n: int
    nll: list[float]
    ranks: list[int]
    ranking: Literal["survives", "unclear", "reversed"]


class Comparison(Figure):
    """On the `answers` that every contender gave."""

    answers: int
    items: int
    coverage: float
    max_error: float
    verdict: str
    contenders: list[Contender]
    answer_keys: list[KeyRanking]
