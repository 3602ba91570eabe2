"""Recalibration jobs: what one is asked, what it reports, and how it is run."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from threading import Event, Thread
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from calibrant import offload
from calibrant.calibration.trust import DECISION_GRADE
from calibrant.errors import CalibrantError, Unavailable
from calibrant.reports.comparison import Comparison
from calibrant.store import jobs
from calibrant.store.database import Database
from calibrant.store.jobs import Job, Status
from calibrant.wire.jsontext import loads, plain


class Recalibration(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    activate: Literal["never", "if-better"] = "never"
    days: float = Field(default=30, gt=0, le=36_500, description="How far back to read the log")
    allow_reorder: bool = False
    decision_grade: float = Field(default=DECISION_GRADE, gt=0, lt=1)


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


def enqueue(database: Database, request: Recalibration) -> int:
    return jobs.enqueue(database, request.model_dump_json())


def run_next(database: Database, embedder: str | None) -> bool:
    """Run the next queued job in a process of its own, if none is running anywhere. Says whether it ran one."""
    if (job := jobs.claim(database)) is None:
        return False
    try:
        offload.run(partial(_run, database, job, embedder), apart=True)
    except CalibrantError as error:
        jobs.give_up(database, job, "failed", plain(str(error)))
    return True


def _run(database: Database, job: int, embedder: str | None) -> None:
    with _staying_alive(database, job):
        # Imported here, so that a worker never loads SciPy.
        from calibrant.feedback.recalibration import Declined, recalibrate

        request = Recalibration.model_validate_json(jobs.get(database, job).request)
        try:
            jobs.finish(database, job, recalibrate(database, request, embedder))
        except Declined as error:
            jobs.give_up(database, job, "declined", plain(str(error)))


@contextmanager
def _staying_alive(database: Database, job: int) -> Iterator[None]:
    done = Event()

    def renew() -> None:
        while not done.wait(jobs.LEASE_SECONDS / 5):
            with suppress(Unavailable):
                jobs.renew(database, job)

    Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        done.set()
