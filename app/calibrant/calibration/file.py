"""calibration.json: JevOss's keys, and what Calibrant adds under `calibrant`."""

import json
from collections.abc import Callable
from difflib import get_close_matches
from itertools import pairwise
from typing import Annotated, Any, Final, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from calibrant.calibration.lexicons import packed, unpacked
from calibrant.errors import MOST_PROBLEMS, Invalid, Problem
from calibrant.stats.lexicon import Lexicon
from calibrant.stats.probes import BASIC_FEATURES
from calibrant.wire.jsontext import dumps, plain
from calibrant.wire.language import normal_tag
from calibrant.wire.questions import TYPES, question_from

# Format 2 added text, recall, segments, thresholds for each option, and trust buckets for each question.
FORMAT: Final = 2
# How like a known key an unknown one must be, by difflib's ratio, to be taken for a misspelling.
_LIKENESS = 0.82


def _jevoss_key(key: str) -> str:
    first, colon, language = key.strip().lower().partition(":")
    if not colon and first in (*TYPES, "default"):
        return first
    if first in TYPES and (tag := normal_tag(language)):
        return f"{first}:{tag}"
    raise ValueError("a key must be `default`, a type (choice, score, noul), or a type and a language (choice:de)")


def _level(key: str) -> str:
    try:
        if 0 < float(key) < 1:
            return str(float(key))
    except ValueError:
        pass
    raise ValueError("a level must be a number above 0 and below 1, such as 0.9")


def _wording(text: str) -> str:
    try:
        if question_from(text).type in TYPES:
            return text
    except (ValueError, TypeError, LookupError):
        pass
    raise ValueError("the wording of a question is damaged; copy the file again, or fit it again")


def _monotonic(sign: int, complaint: str) -> Callable[[dict[str, float]], dict[str, float]]:
    def check(thresholds: dict[str, float]) -> dict[str, float]:
        for low, high in pairwise(sorted(thresholds, key=float)):
            if sign * (thresholds[high] - thresholds[low]) < 0:
                raise ValueError(f"the threshold {complaint} between levels {low} and {high}; fit the file again")
        return thresholds

    return check


FittedScope = Literal["question_language", "question", "pooled"]
Text = Annotated[str, AfterValidator(plain)]
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=-1e12, le=1e12)]
Positive = Annotated[float, Field(ge=1e-30, le=1e12)]
Count = Annotated[
    int,
    Field(ge=0, le=10**15),
    BeforeValidator(lambda value: int(value) if type(value) is float and value.is_integer() else value),
]
Key = Annotated[str, AfterValidator(_jevoss_key)]
Level = Annotated[str, AfterValidator(_level)]
Position = Annotated[str, Field(pattern=r"^(0|[1-9][0-9]{0,5})$")]
Thresholds = dict[Level, Share]
Rising = Annotated[Thresholds, AfterValidator(_monotonic(1, "falls as the level rises,"))]
Falling = Annotated[Thresholds, AfterValidator(_monotonic(-1, "rises with the level"))]


class _Part(BaseModel):
    # Unknown fields are skipped, so a later release may add any that leave the answers alone. Others need a new FORMAT.
    model_config = ConfigDict(
        extra="ignore", strict=True, allow_inf_nan=False, frozen=True, validate_by_name=True, serialize_by_alias=True
    )


class LexiconSpec(_Part):
    """What a state's words add to each option. `table` holds hashes of phrases and their weights, and no text."""

    phrases: Count = Field(ge=1)
    options: Count = Field(ge=1)
    scale: Positive
    needs_known_phrase: bool
    table: str

    @classmethod
    def of(cls, lexicon: Lexicon) -> Self:
        phrases, options = lexicon.weights.shape
        return cls(
            phrases=phrases,
            options=options,
            scale=lexicon.scale,
            needs_known_phrase=lexicon.needs_known_phrase,
            table=packed(lexicon),
        )

    def lexicon(self) -> Lexicon:
        return unpacked(self.table, self.phrases, self.options, self.scale, needs_known_phrase=self.needs_known_phrase)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        self.lexicon()
        return self


class ScalingSpec(_Part):
    """The terms and weights of a fitted scaling."""

    floors: list[Positive] = Field(min_length=1, max_length=16)
    lead: bool = False
    confusion: list[list[Positive]] | None = None
    bias: list[Weight] | None = None
    weights: list[Weight]
    reorder: bool = False
    text: LexiconSpec | None = None

    @property
    def width(self) -> int | None:
        """The number of options that it is tied to, if any."""
        return self.text.options if self.text else len(self.confusion or self.bias or []) or None

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        tied_to_options = [term for term in (self.confusion, self.bias) if term is not None]
        term_count = len(self.floors) + 2 * self.lead + len(tied_to_options)
        lengths = {len(part) for part in (*tied_to_options, *(self.confusion or ()))}
        if len(self.weights) != term_count or lengths - {self.width}:
            raise ValueError("the weights, confusion, bias and text do not match in size; fit the file again")
        if min(self.weights[: len(self.floors)]) < 0:
            raise ValueError("a floor's weight is negative; fit the file again")
        return self


_TwoShares = Annotated[list[Share], Field(min_length=2, max_length=2)]
Edges = dict[Literal["high", "moderately_high", "medium"], Share]
_Counts = Annotated[dict[Text, Annotated[Count, Field(ge=1)]], Field(min_length=1)]


class Baseline(_Part):
    """What traffic looked like: counts by signal and category, from `size` independent answers."""

    size: Count = Field(ge=1)
    edges: list[Share] = Field(default=[], description="Where the confidence categories divide")
    counts: dict[Literal["confidence", "choice", "language", "model"], _Counts]


class History(_Part):
    """Times of decisions, in seconds since 1970."""

    through: float = Field(description="The newest that a job fitted the group on, or taught its text from")
    changed_at: float | None = Field(default=None, description="Labels from before this are of other traffic")
    reasked_from: float | None = Field(default=None, description="The oldest, if it was asked about others' states")


class WithheldSpec(_Part):
    """For each `max_error` from the loosest on, shares of what it would automate. Zeros at the end are left off."""

    answers: list[Share] = Field(description="Those that go to a person instead")
    errors: list[Share] = Field(description="Those of them whose truth is the option")


class RecallSpec(_Part):
    labels: Count
    effective: float = Field(ge=0, description="How many independent, equal labels those are as good as")
    thresholds: Falling = Field(description="By level, the least belief in the option that is not passed over")
    withheld: dict[Level, WithheldSpec] | None = None


class CohortSpec(_Part):
    """Thresholds, and the labelled answers that they rest on."""

    labels: Count
    items: Count
    coverage: Falling = Field(description="By level, the least plausibility that is in the set")
    max_error: Falling = Field(description="By level, the least top probability that is automated")
    error_shown: Thresholds | None = Field(default=None, description="By `max_error`, a lower bound that also holds")
    by_option: dict[Literal["coverage"], dict[Level, _TwoShares]] | None = Field(
        default=None, description="By promise and level, a threshold for each of two options"
    )
    recall: dict[Position, RecallSpec] | None = Field(default=None, description="By the position of the option")
    held_out_accuracy: Share | None = None
    keepsakes: list[Count] | None = Field(default=None, description="Hashes of a few of those answers")
    baseline: Baseline = Field(alias="reference")
    history: History | None = None


class ProspectSpec(_Part):
    """The share automated with this `multiple` of the labels, and its likely range. A multiple of 1 is as it stands."""

    multiple: Count
    low: Share
    likely: Share
    high: Share


class GroupSpec(CohortSpec):
    """Its own thresholds are for the traffic that is in none of its `segments`. All share the scaling."""

    name: Text = Field(min_length=1, max_length=400)
    model: Text
    scope: FittedScope
    serves: dict[str, list[str]] = Field(description="Languages by question key, or by type and size for new questions")
    scaling: ScalingSpec
    segments: dict[Text, CohortSpec] | None = None
    borrowed: bool | None = Field(default=None, description="Whether its own thresholds rest on a segment's labels")
    forecast: dict[Level, list[ProspectSpec]] | None = Field(default=None, description="By `max_error`")

    @property
    def cohorts(self) -> dict[str | None, CohortSpec]:
        """By segment, and under None its own."""
        return {None: self} | (self.segments or {})

    @property
    def width(self) -> int | None:
        """The number of options that it is tied to, if any."""
        return 2 if any(cohort.by_option for cohort in self.cohorts.values()) else self.scaling.width

    def name_of(self, segment: str | None) -> str:
        return self.name if segment is None else f"{self.name}/{segment}"

    @model_validator(mode="after")
    def _widths_agree(self) -> Self:
        if self.scaling.width not in (None, self.width):
            raise ValueError("the scaling and the thresholds are for different options; fit the file again")
        return self


class QuestionSpec(_Part):
    """What a question was, for telling users how a new one differs from it."""

    name: Text
    wording: Annotated[str, AfterValidator(_wording)]


class ProbeSpec(_Part):
    """A linear predictor of an answer's error. `source` is the embedder or the layer behind `rich`."""

    features: Literal["basic", "text", "activations"]
    source: Text | None = None
    intercept: Weight
    basic: list[Weight] = Field(min_length=len(BASIC_FEATURES), max_length=len(BASIC_FEATURES))
    rich: list[Weight] = []
    edges: Edges | None = Field(
        default=None, description="The highest predicted error in each bucket that was earned, for any other question"
    )
    question_edges: dict[str, Edges] = Field(default={}, description="The same, by the key of a question")


class ModelSpec(_Part):
    fallbacks: dict[str, ScalingSpec] = Field(description="By type, for answers that no group serves")
    probes: list[ProbeSpec] = Field(description="Best first; the first whose features are at hand is used")


class FittedSpec(_Part):
    format: Literal[1, 2]
    decision_grade: Share
    models: dict[Text, ModelSpec]
    groups: list[GroupSpec]
    questions: dict[str, QuestionSpec] = Field(default={}, description="By key, those with a group of their own")
    baseline: Baseline = Field(alias="reference")

    @model_validator(mode="before")
    @classmethod
    def _known_format(cls, value: Any) -> Any:
        found = value.get("format") if isinstance(value, dict) else None
        if type(found) is int and found > FORMAT:
            raise ValueError(f"the file has format {found} and this Calibrant reads format {FORMAT}; upgrade Calibrant")
        return value

    @model_validator(mode="after")
    def _groups_agree(self) -> Self:
        names = [group.name_of(segment) for group in self.groups for segment in group.cohorts]
        if len(set(names)) < len(names):
            raise ValueError("two groups share a name; fit the file again")
        if any(group.model not in self.models for group in self.groups):
            raise ValueError("a group's model is missing from `models`; fit the file again")
        return self


class CalibrationFile(_Part):
    """A JevOss calibration.json. Other keys are kept and not read."""

    model_config = ConfigDict(extra="allow")

    temperatures: dict[Key, Annotated[float, Field(gt=0), Field(ge=1e-6, le=1e12)]] = Field(min_length=1)
    conformal: dict[Key, Rising] = {}
    fitted_on: Count | None = None
    min_group: Count | None = None
    calibrant: FittedSpec | None = None

    @field_validator("temperatures", "conformal", mode="wrap")
    @classmethod
    def _keys_differ(cls, given: Any, read: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        keyed = read(given)
        if len(keyed) < len(given):
            raise ValueError("two keys differ only in case or spacing; keep one of them")
        return keyed

    def to_bytes(self) -> bytes:
        return dumps(self.model_dump(exclude_none=True)) + b"\n"


def read_file(content: bytes) -> CalibrationFile:
    """Parse and check a file, naming the place of each thing that is wrong."""
    try:
        fields = json.loads(content, object_pairs_hook=_without_repeats)
    except UnicodeDecodeError:
        raise Invalid.at((), "the calibration is not UTF-8 text; save it as UTF-8, uncompressed") from None
    except (ValueError, RecursionError) as error:
        raise Invalid.at((), f"the calibration is not valid JSON ({error}); correct it or fit it again") from None
    if not isinstance(fields, dict):
        raise Invalid.at((), "a calibration is one JSON object with `temperatures`")
    known = list(CalibrationFile.model_fields)
    problems = [
        Problem((key,), f"unknown key; did you mean `{meant[0]}`?")
        for key in fields
        if key not in known and (meant := get_close_matches(key[:40].strip().lower(), known, 1, _LIKENESS))
    ]
    try:
        file = CalibrationFile.model_validate(fields)
    except ValidationError as error:
        for each in error.errors()[:MOST_PROBLEMS]:
            place = tuple(part for part in each["loc"] if part != "[key]")
            problems.append(Problem(place, each["msg"].removeprefix("Value error, ")))
    if problems:
        raise Invalid(problems[:MOST_PROBLEMS])
    return file


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise ValueError(f"the key {key!r} stands twice in one object")
        fields[key] = value
    return fields
