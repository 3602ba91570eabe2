"""The report as data: what `report --json` prints and every page draws."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Interval = tuple[float, float]


class Figure(BaseModel):
    model_config = ConfigDict(frozen=True, serialize_by_alias=True, validate_by_name=True)


class Band(Figure):
    """Answers whose stated probability lies from `low` up to `high`."""

    low: float
    high: float
    n: int
    stated: float
    proved: float
    interval: Interval
    expected: float
    observed: int


class Metrics(Figure):
    n: int
    accuracy: float | None
    brier: float | None = Field(description="Summed over options: twice the binary Brier for a noul")
    nll: float | None
    ece: float | None
    kl_to_gold: float | None = Field(description="Over the answers that have a soft target")
    auroc: float | None
    coverage_at_5: float | None = Field(alias="coverage@5%")
    soft_brier: float | None
    tvd: float | None


class Measures(Metrics):
    """All that is measured on one set of probabilities."""

    ece_debiased: float | None = Field(description="ECE without the part that a sample's noise adds")
    intervals: dict[str, Interval | None] = Field(description="95%, by item. Both ECEs have that of the true figure")
    binary_brier: float | None = Field(description="For nouls only")
    reliability: list[Band] = Field(description="On the probability of yes for nouls, else of the top option")
    accuracy_by_confidence: list[Band]
    distinct_probabilities: int
    share_between: float | None = Field(description="The share of stated probabilities from 0.1 to 0.9")


class Yardsticks(Figure):
    """The Brier score of always answering uniformly, and of always answering each question's base rate."""

    uniform: float
    base_rate: float


class KeyFigures(Metrics):
    source: str


class Confidence(Figure):
    n: int
    confidence: float | None


class AnswerKeys(Figure):
    """The figures under each source's labels and their majority, and the answers that several sources labelled."""

    sources: list[KeyFigures]
    majority: Metrics
    agreement: float | None = Field(description="The share of those answers on which all sources agree")
    agreed: Confidence
    contested: Confidence


class Covered(Figure):
    n: int
    coverage: float
    interval: Interval
    size: float


class OptionCovered(Covered):
    option: str
    title: str = Field(description="The same, but for a score: the level's own text")


class LevelCovered(Covered):
    level: float
    by_option: list[OptionCovered] = Field(description="By true option, worst first. The promise is only the average")


class PromiseKept(Figure):
    """How a promise did on the `n` answers that it was about: the `share` of all that a calibration served."""

    promise: str
    option: str | None = Field(default=None, description="For `recall`")
    title: str | None = Field(default=None, description="The same, but for a score: the level's own text")
    level: float
    n: int
    share: float
    allowed: float = Field(description="The share of those answers that may fail it")
    failed: float
    interval: Interval


class NotPromised(Figure):
    promise: str
    level: float


class Automated(Figure):
    level: float
    n: int
    share: float
    error: float
    interval: Interval


class Automation(Figure):
    threshold: float
    automated: float
    error: float


class RecallRule(Figure):
    """The highest threshold on yes that reaches `target` recall on one half, and how it does on the other."""

    target: float
    threshold: float
    n: int
    catches: int
    misses: int
    false_alarms: int
    precision: float | None
    recall: float | None


class Sensitivity(Figure):
    setting: float
    expected_loss: float


class Certainty(Figure):
    """Where loss sits among accepted answers. A share of loss is null when there was no loss."""

    band: float
    n: int
    high_band_loss_share: float | None
    low_band_loss_share: float | None
    high_band_share: float
    exactly_0_or_1: int
    expected_loss: float
    realised_loss: float
    by_temperature: list[Sensitivity]
    by_cap: list[Sensitivity]


class Bucket(Figure):
    trust: str
    n: int
    share: float
    decision_grade: float
    interval: Interval


class Decile(Figure):
    n: int
    predicted: float
    observed: float


class TrustFigures(Figure):
    decision_grade: float
    pearson: float | None
    buckets: list[Bucket]
    deciles: list[Decile]


class Section(Measures):
    """Its own measures are of calibrated probabilities when `raw` is there beside them."""

    items: int
    bands_on: Literal["yes", "top"]
    calibrations: list[int | None] = Field(description="Those that served these answers; null stands for none")
    mixed_calibrations: bool = Field(description="If so, figures that depend on sharpness are pooled across them")
    raw: Measures | None
    top_changed: float | None = Field(description="The share whose top option is not the model's own, if calibrated")
    yardsticks: Yardsticks | None
    answer_keys: AnswerKeys | None
    promises: list[PromiseKept]
    not_promised: list[NotPromised] = Field(description="The usual levels that the calibration gives to none of these")
    sets: list[LevelCovered]
    max_error: list[Automated]
    automation: list[Automation]
    recall_rule: RecallRule | None
    certainty: Certainty | None
    trust: TrustFigures | None


class GroupSection(Section):
    """One question in one language from one model, or with no `key` all the rest."""

    question: str
    key: str | None
    type: str | None
    instructions: str | None
    language: str | None
    model: str | None


class WholeDecisions(Figure):
    """Among `n` decisions with several answers, all labelled: the `share` with every answer automated."""

    level: float | None = Field(description="The `max_error` of each answer; null for the log as it was served")
    n: int
    share: float
    any_error: float | None = Field(description="The share of those with a wrong answer. No promise bounds it")
    interval: Interval | None


class Report(Figure):
    overall: Section
    groups: list[GroupSection]
    contested: int = Field(description="Answers left out because their sources tie")
    other_labels: Metrics | None = Field(description="Labels that do not count, when they are left out")
    missing: float = Field(description="The share of the measured traffic whose labels are due and missing")
    uncalibrated: Metrics | None = Field(default=None, description="What `raw_apart` left out")
    unserved: int = Field(default=0, description="Answers for which the given calibration has no group")
    flattered: list[str] = Field(default=[], description="Groups that seem to have been fitted on these answers")
    whole_decisions: list[WholeDecisions] = []
    warnings: list[str] = Field(default=[], description="Harm that an average hides, each with its remedy")
