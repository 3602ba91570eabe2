"""Routes for calibrations and the jobs that make them."""

from datetime import datetime
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from calibrant import offload
from calibrant.calibration.file import CalibrationFile
from calibrant.errors import NotFound
from calibrant.feedback.job_records import JobState, Recalibration
from calibrant.feedback.jobs import enqueue
from calibrant.runtime import Runtime
from calibrant.store import calibrations, jobs
from calibrant.web.context import Body, Number, Service, Upload
from calibrant.web.openapi import CALIBRATION_BODY, body_of
from calibrant.web.options import read_options

router = APIRouter(tags=["calibrations"])

_SMALL_FILE = 1 << 20
_Merge = Annotated[bool, Query(description="Keep the active file's groups for traffic that this file has none for")]


class Uploaded(BaseModel):
    id: int
    active: bool


class CalibrationEntry(Uploaded):
    created_at: datetime
    origin: Literal["upload", "start", "job"]
    kind: Literal["fitted", "imported"]
    fitted_on: int | None
    file_name: str | None = Field(description="Of one that came in a form, or with `--calibration`")
    activated_at: datetime | None = Field(description="When it was last activated")


class History(BaseModel):
    active: int | None
    calibrations: list[CalibrationEntry]


class Started(BaseModel):
    id: int


class Jobs(BaseModel):
    recalibrations: list[JobState]


@router.post("/calibrations", status_code=201, openapi_extra=CALIBRATION_BODY)
def upload_calibration(service: Service, file: Upload, activate: bool = True, merge: _Merge = False) -> Uploaded:
    """Check and store a calibration.json, and activate it unless told not to."""
    run = partial(
        offload.run_on_upload, apart=len(file.content) > _SMALL_FILE, max_upload_bytes=service.settings.max_upload_bytes
    )
    if merge:
        work = partial(calibrations.add_merged, service.database, file.content, file.name, activate=activate)
        new = run(work)
    else:
        checked = run(partial(calibrations.check, file.content, file.name))
        new = calibrations.add(service.database, checked, activate=activate)
    service.active.refresh()
    return Uploaded(id=new, active=activate)


@router.get("/calibrations")
def list_calibrations(service: Service) -> History:
    """Every stored calibration, newest first."""
    active = calibrations.active(service.database).calibration_id
    stored = calibrations.history(service.database)
    return History(
        active=active, calibrations=[CalibrationEntry(**each._asdict(), active=each.id == active) for each in stored]
    )


@router.get("/calibrations/active", response_model=CalibrationFile)
def get_active_calibration(service: Service) -> Response:
    """The active file as it was uploaded."""
    active = calibrations.active(service.database).calibration_id
    if active is None:
        raise NotFound("no calibration is active; upload one, or label decisions and recalibrate")
    return _file(service, active)


@router.delete("/calibrations/active", status_code=204)
def deactivate_calibration(service: Service) -> Response:
    """Go back to raw answers, with no promise. Every stored calibration stays."""
    calibrations.deactivate(service.database)
    service.active.refresh()
    return Response(status_code=204)


@router.get("/calibrations/{id}", response_model=CalibrationFile)
def get_calibration(service: Service, id: Number) -> Response:
    """One file as it was uploaded."""
    return _file(service, id)


@router.post("/calibrations/{id}/activate")
def activate_calibration(service: Service, id: Number) -> Uploaded:
    """Promote or roll back: in force at once on this worker, and within 2 s on all."""
    calibrations.activate(service.database, id)
    service.active.refresh()
    return Uploaded(id=id, active=True)


@router.post("/recalibrations", status_code=202, openapi_extra=body_of(Recalibration, {"activate": "if-better"}))
def start_recalibration(service: Service, body: Body) -> Started:
    """Queue a job that fits a candidate from the log's labels."""
    request = read_options(Recalibration, body)
    return Started(id=enqueue(service.database, request))


@router.get("/recalibrations")
def list_recalibrations(service: Service) -> Jobs:
    """The last 50 jobs, newest first."""
    return Jobs(recalibrations=list(map(JobState.of, jobs.recent(service.database, 50))))


@router.get("/recalibrations/{id}")
def get_recalibration(service: Service, id: Number) -> JobState:
    """A job's status, and once it has ended its candidate, reason and comparison."""
    return JobState.of(jobs.get(service.database, id))


def _file(service: Runtime, calibration: int) -> Response:
    headers = {"Calibrant-Calibration-Id": str(calibration)}
    return Response(calibrations.content(service.database, calibration), headers=headers, media_type="application/json")
