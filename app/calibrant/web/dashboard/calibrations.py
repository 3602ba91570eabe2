"""Stored calibrations, and the jobs that make them."""

from functools import partial

from fastapi import APIRouter, Request, Response

from calibrant.calibration.file import read_file
from calibrant.calibration.lookup import calibrator_from
from calibrant.errors import Invalid
from calibrant.feedback.job_records import JobState, Recalibration
from calibrant.feedback.jobs import enqueue
from calibrant.feedback.measuring import compare_on_log
from calibrant.runtime import Runtime
from calibrant.store import calibrations as stored
from calibrant.store import jobs, labels
from calibrant.web import calibrations
from calibrant.web.context import Number, Service, SmallForm, Upload, Worker
from calibrant.web.dashboard.frame import address, go_to, page

router = APIRouter()

_LIST = address("/calibrations")
_JOBS_SHOWN = 5
_ACTIVATIONS_SHOWN = 20


@router.get("/calibrations")
def calibration_list(request: Request, service: Service) -> Response:
    return _calibration_list(request, service)


@router.post("/calibrations")
def upload(request: Request, service: Service, file: Upload, activate: bool = False) -> Response:
    try:
        new = calibrations.upload_calibration(service, file, activate)
    except Invalid as error:
        return _calibration_list(request, service, str(error))
    return go_to(_LIST if activate else f"{_LIST}/{new.id}")


@router.post("/calibrations/deactivate")
def deactivate(service: Service) -> Response:
    calibrations.deactivate_calibration(service)
    return go_to(_LIST)


@router.get("/calibrations/{id}")
def calibration(request: Request, service: Service, worker: Worker, id: Number) -> Response:
    database = service.database
    activation = service.active.now.activation
    active = activation.calibration_id
    entry = stored.describe(database, id)
    job = jobs.that_stored(database, id) if entry.origin == "job" else None
    # Its job has compared it already, if with the calibration that is still active.
    is_compared = job is not None and job.comparison != "null" and activation.activated_at < job.created_at
    compared = None
    if id != active and not is_compared:
        work = partial(compare_on_log, database, active, id)
        compared = worker.background.latest((active, id), labels.version(database), work)
    file = read_file(stored.content(database, id))
    return page(
        request,
        "calibration",
        entry=entry,
        active=active,
        file=file,
        groups=calibrator_from(file).groups,
        job=JobState.of(job) if job else None,
        compared=compared,
    )


@router.get("/calibrations/{id}/file")
def download(service: Service, id: Number) -> Response:
    response = calibrations.get_calibration(service, id)
    response.headers["Content-Disposition"] = f'attachment; filename="calibration-{id}.json"'
    return response


@router.post("/calibrations/{id}/activate")
def activate(service: Service, id: Number) -> Response:
    calibrations.activate_calibration(service, id)
    return go_to(_LIST)


@router.post("/recalibrations")
def recalibrate(service: Service, form: SmallForm) -> Response:
    request = Recalibration(activate="if-better" if form.get("activate") else "never")
    enqueue(service.database, request, only_if_idle=True)
    return go_to(_LIST)


def _calibration_list(request: Request, service: Runtime, problem: str = "") -> Response:
    database = service.database
    return page(
        request,
        "calibrations",
        422 if problem else 200,
        history=calibrations.list_calibrations(service),
        activations=stored.recent_activations(database, _ACTIVATIONS_SHOWN),
        jobs=list(map(JobState.of, jobs.recent(database, _JOBS_SHOWN))),
        is_busy=jobs.is_any_unfinished(database),
        problem=problem,
    )
