"""The overview, the report, calibrations and the decision browser."""

from functools import partial
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response

from calibrant import offload
from calibrant.calibration.file import read_file
from calibrant.calibration.lookup import calibrator_from
from calibrant.errors import Invalid
from calibrant.feedback.job_records import Recalibration
from calibrant.feedback.jobs import enqueue
from calibrant.feedback.measuring import compare_on_log
from calibrant.feedback.receipts import counted_lately
from calibrant.monitoring import status
from calibrant.monitoring.timeline import timeline
from calibrant.runtime import Runtime
from calibrant.store import calibrations as stored
from calibrant.store import labels
from calibrant.store.decisions import Where, count
from calibrant.web import calibrations, decisions, suspensions
from calibrant.web.context import Number, Service, SmallForm, Upload, Worker
from calibrant.web.dashboard.session import go_to, page
from calibrant.web.queries import DecisionQuery, ReportQuery

router = APIRouter(prefix="/ui")

MOST_COUNTED = 1000


class _ReportPage(ReportQuery, frozen=True):
    group: int | None = None


@router.get("")
def overview(request: Request, service: Service, worker: Worker) -> Response:
    database = service.database
    active, calibrator, standing = service.active.now
    groups = status.by_group(service.readings, calibrator, standing)
    counted = worker.background.latest("counted", labels.version(database), partial(counted_lately, database)).value
    recent = status.recent_answers(database, active.calibration_id)
    return page(
        request,
        "overview",
        headline=status.headline(database, active.calibration_id, groups, counted.answers if counted else 0, recent),
        warnings=status.warnings(calibrator, groups, recent),
        groups=groups,
        counted=counted,
        by_hand=[each for each in standing if each.origin == "hand"],
        timeline=timeline(database),
        active=active,
        waiting=count(database, Where(awaiting_review=True), MOST_COUNTED),
        most=MOST_COUNTED,
        spooled=service.spool.size(),
    )


@router.post("/suspensions")
def suspend(service: Service) -> Response:
    suspensions.suspend_by_hand(service, None)
    return go_to("/ui")


@router.post("/suspensions/{id}/lift")
def lift(service: Service, id: Number) -> Response:
    suspensions.lift_suspension(service, id)
    return go_to("/ui")


@router.get("/report")
def report(request: Request, service: Service, worker: Worker, query: Annotated[_ReportPage, Query()]) -> Response:
    database = service.database
    filters = query.model_dump(exclude={"group"}, exclude_defaults=True)
    work = partial(offload.run, query.work(database), apart=labels.are_many(database))
    latest = worker.background.latest(urlencode(filters), labels.version(database), work)

    def link(group: int | None) -> str:
        return f"/ui/report?{urlencode(filters | ({} if group is None else {'group': group}))}"

    return page(request, "report", report=latest.value, working=latest.working, query=query, link=link)


@router.get("/calibrations")
def calibration_list(request: Request, service: Service) -> Response:
    return _calibration_list(request, service)


@router.post("/calibrations")
def upload(request: Request, service: Service, content: Upload, activate: bool = False) -> Response:
    try:
        new = calibrations.upload_calibration(service, content, activate)
    except Invalid as error:
        return _calibration_list(request, service, str(error))
    return go_to("/ui/calibrations" if activate else f"/ui/calibrations/{new.id}")


@router.get("/calibrations/{id}")
def calibration(request: Request, service: Service, worker: Worker, id: Number) -> Response:
    database = service.database
    active = service.active.now.activation.calibration_id
    entry = stored.describe(database, id)
    compared = None
    if id != active:
        work = partial(offload.run, partial(compare_on_log, database, active, id), apart=labels.are_many(database))
        compared = worker.background.latest((active, id), labels.version(database), work)
    file = read_file(stored.content(database, id))
    groups = calibrator_from(file).groups
    return page(request, "calibration", entry=entry, active=active, file=file, groups=groups, compared=compared)


@router.get("/calibrations/{id}/file")
def download(service: Service, id: Number) -> Response:
    response = calibrations.get_calibration(service, id)
    response.headers["Content-Disposition"] = f'attachment; filename="calibration-{id}.json"'
    return response


@router.post("/calibrations/{id}/activate")
def activate(service: Service, id: Number) -> Response:
    calibrations.activate_calibration(service, id)
    return go_to("/ui/calibrations")


@router.post("/recalibrations")
def recalibrate(service: Service, form: SmallForm) -> Response:
    enqueue(service.database, Recalibration(activate="if-better" if form.get("activate") else "never"))
    return go_to("/ui/calibrations")


@router.get("/decisions")
def decision_list(request: Request, service: Service, query: Annotated[DecisionQuery, Query()]) -> Response:
    found = decisions.page(service.database, query)
    filters = query.model_dump(exclude={"cursor"}, exclude_defaults=True)
    older = found.next_cursor and f"/ui/decisions?{urlencode(filters | {'cursor': found.next_cursor})}"
    return page(request, "decisions", decisions=found.decisions, older=older, query=query, filtered=bool(filters))


@router.get("/decisions/{id}")
def decision(request: Request, service: Service, id: str) -> Response:
    return page(request, "decision", decision=decisions.one(service.database, id))


def _calibration_list(request: Request, service: Runtime, problem: str = "") -> Response:
    history = calibrations.list_calibrations(service)
    jobs = calibrations.list_recalibrations(service).recalibrations
    return page(request, "calibrations", 422 if problem else 200, history=history, jobs=jobs[:5], problem=problem)
