"""What a recalibration job is asked, and what it reports."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from calibrant.calibration.trust import DECISION_GRADE
from calibrant.errors import CalibrantError
from calibrant.reports.comparison import Comparison
from calibrant.store.jobs import Job, Status
from calibrant.wire.answers import LONGEST_MODEL_NAME
from calibrant.wire.jsontext import loads, plain


class Recalibration(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    activate: Literal["never", "if-better"] | None = Field(default=None, description="never; with `reask`, if-better")
    reask: Annotated[str, Field(min_length=1, max_length=LONGEST_MODEL_NAME), AfterValidator(plain)] | None = Field(
        default=None, description="Ask this model about the labelled states, and add its groups beside the others"
    )
    days: float = Field(default=30, gt=0, le=36_500, description="How far back to read the log")
    allow_reorder: bool = Field(default=True, description="Serve what the fit believes, even another top option")
    no_text: bool = Field(default=False, description="Learn nothing from the words of logged states")
    decision_grade: float = Field(default=DECISION_GRADE, gt=0, lt=1)

    @property
    def activates(self) -> bool:
        """Whether a candidate that is better goes into force. Another model's groups take nothing from the rest."""
        return self.activate == "if-better" or (self.activate is None and self.reask is not None)

    @classmethod
    def of(cls, job: Job) -> "Recalibration":
        """A later release may have queued it, with fields that this one does not know."""
        stored = loads(job.request.encode())
        return cls(**{name: value for name, value in stored.items() if name in cls.model_fields})


class Declined(CalibrantError):
    """The labels cannot carry a promise."""


class JobState(BaseModel):
    id: int
    created_at: datetime
    status: Status
    calibration: int | None = Field(description="The candidate, once it is stored")
    activated: bool
    reason: str | None = Field(description="Why it ended as it did; until then, any progress")
    comparison: Comparison | None

    @classmethod
    def of(cls, job: Job) -> "JobState":
        comparison = loads(job.comparison.encode()) if job.comparison else None
        return cls.model_validate(job._asdict() | {"calibration": job.calibration_id, "comparison": comparison})
