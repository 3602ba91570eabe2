"""Shapes that only the API's description needs: the routes that use them read their own bodies."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, create_model

from calibrant.promises.kinds import KINDS
from calibrant.wire.served import Note, Scope, Trust

Level = Annotated[float, Field(gt=0, lt=1)]
Content = str | dict[str, Any] | list[Any] | None


class _Open(BaseModel):
    model_config = ConfigDict(extra="allow")


class Question(_Open):
    type: str = Field(description="choice, score or noul; other types pass through")
    instructions: Content = None
    criteria: dict[str, Any] | list[Any] | None = None


def _optional(field_type: Any, description: str | None) -> Any:
    return field_type | None, Field(default=None, description=description)


_BY_QUESTION = Level | dict[str, Level | None]
_BY_OPTION = dict[str, dict[str, Level | None] | None]
_Asks: Any = create_model(
    "Asks",
    __base__=_Open,
    **{
        name: _optional(_BY_OPTION if kind.is_about_option else _BY_QUESTION, kind.words.ask_help)
        for name, kind in KINDS.items()
    },
)
_Promised: Any = create_model(
    "Promised",
    __base__=_Open,
    **{name: _optional(*field) for kind in KINDS.values() for name, field in kind.words.answer_fields.items()},
)


class _OurFields(_Asks):
    trust: bool | None = Field(default=None, description="Add `expected_error` and `trust`")
    reference: str | int | None = Field(default=None, description="The caller's own id, for late labels")
    segment: str | int | None = Field(default=None, description="A part of the caller's traffic, such as a tenant")
    question_ids: dict[str, str | int | None] | None = Field(
        default=None, description="By question name. Those with the same id, type and options are one question"
    )
    language: str | None = Field(default=None, description="Else `lang`, the header, or detected from the state")


class DecisionRequest(_OurFields):
    """The upstream's request. All but the promises, `trust`, `reference`, `segment` and the ids is forwarded."""

    model: str | None = None
    state: Content
    questions: dict[str, Question]


class ListedChoice(_Open):
    value: str | bool
    description: str | None = None


class ListedLevel(_Open):
    label: str
    description: str | None = None


class ListedQuestion(_Open):
    type: str = Field(description="choice, score or predicate; other types pass through")
    name: str | None = Field(default=None, description="With none it goes by its position, and if shared by `name#2`")
    instructions: Content = None
    choices: list[ListedChoice] | None = None
    levels: list[ListedLevel] | None = None


class ListedRequest(_OurFields):
    """OpenAI's request. Calibrant's fields, `language` among them, are not forwarded."""

    model: str
    input: str | list[dict[str, Any]]
    questions: list[ListedQuestion]


class _OurAnswer(_Promised):
    expected_error: float | None = Field(default=None, description="Predicted total variation distance to the truth")
    trust: Trust | None = None


class Answer(_OurAnswer):
    """The upstream's answer with calibrated probabilities, and the fields that were asked for."""

    type: str | None = None
    probabilities: dict[str, float] | None = None
    noul: float | None = None
    choice: str | None = None
    score: float | None = None
    confidence: float | None = None


class ListedProbability(_Open):
    value: str | bool | int
    label: str | None = None
    probability: float


class ListedAnswer(_OurAnswer):
    """The same in OpenAI's shape. A refusal passes through."""

    type: str | None = None
    name: str | None = None
    probabilities: list[ListedProbability] | None = None
    probability: float | None = None
    choice: str | bool | None = None
    score: float | None = None
    confidence: float | None = None
    set: list[str | bool | int] | None = Field(default=None, description="Values; for a predicate, `yes` and `no`")


class Treatment(BaseModel):
    group: str | None
    scope: Scope | None = Field(description="The traffic that the promises average over")
    note: Note | None = None
    labels_needed: dict[str, int] | None = Field(
        default=None, description="For each option whose recall is null, the fewest labels of it that would earn it"
    )
    upstream_choice: str | bool | int | None = Field(default=None, description="The model's own, if another is served")


class Stamp(BaseModel):
    decision_id: str | None = Field(description="Null if the decision could be written nowhere")
    calibration: int | None
    language: str
    audit: bool
    answers: dict[str, Treatment]


class DecisionResponse(_Open):
    model: str | None = None
    answers: dict[str, Answer]
    x_calibrant: Stamp


class ListedResponse(_Open):
    model: str | None = None
    answers: list[ListedAnswer]
    x_calibrant: Stamp


class LabelRecord(BaseModel):
    """Give `decision_id` or `reference`."""

    decision_id: str | None = None
    reference: str | int | None = None
    question: str
    label: str | int | bool = Field(description="An option, or `none of these`")
    dist: dict[str, float] | None = Field(default=None, description="Shares or vote counts by option")
    source: str | None = None
    loss: float | None = Field(default=None, ge=0, description="What an error on this answer costs")


class Labels(BaseModel):
    labels: list[LabelRecord]


class SuspensionRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    group: str | None = Field(default=None, description="A group of the active calibration; null for all")


class ErrorDetail(BaseModel):
    error_type: str
    message: str


class Error(BaseModel):
    detail: ErrorDetail


class ListedErrorDetail(BaseModel):
    message: str
    type: str
    param: str | None
    code: str | None


class ListedError(BaseModel):
    error: ListedErrorDetail


class ProblemDetail(BaseModel):
    loc: list[str | int]
    msg: str
    type: str


class Problems(BaseModel):
    detail: list[ProblemDetail]
