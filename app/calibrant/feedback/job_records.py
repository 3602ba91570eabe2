"""What a recalibration job is asked, and what it reports."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from calibrant.calibration.trust import DECISION_GRADE
from calibrant.reports.comparison import Comparison
from calibrant.store.jobs import Job, Status
from calibrant.wire.jsontext import loads


class Recalibration(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    activate: Literal["never", "if-better"] = "never"
    days: float = Field(default=30, gt=0, le=36_500, description="How far back to read the log")
    allow_reorder: bool = Field(default=True, description="Serve what the fit believes, even another top option")
    no_text: bool = Field(default=False, description="Learn nothing from the words of logged states")
    decision_grade: float = Field(default=DECISION_GRADE, gt=0, lt=1)

    @classmethod
    def of(cls, job: Job) -> "Recalibration":
        """A later release may have queued it, with fields that this one does not know."""
        stored = loads(job.request.encode())
        return cls(**{name: value for name, value in stored.items() if name in cls.model_fields})


class JobState(BaseModel):
    id: int
    created_at: datetime
    status: Status
    calibration: int | None = Field(description="The candidate, once it is stored")
    activated: bool
    reason: str | None
    comparison: Comparison | None

    @classmethod
    def of(cls, job: Job) -> "JobState":
        comparison = loads(job.comparison.encode()) if job.comparison else None
        return cls.model_validate(job._asdict() | {"calibration": job.calibration_id, "comparison": comparison})
