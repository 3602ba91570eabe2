"""The first page: is the promise holding, and what is there to do?"""

from itertools import islice

from fastapi import APIRouter, Request, Response

from calibrant.feedback.job_records import Recalibration
from calibrant.monitoring import headline, status
from calibrant.monitoring.alarms import alarms_of
from calibrant.monitoring.progress import progress
from calibrant.monitoring.timeline import timeline
from calibrant.store import calibrations, jobs
from calibrant.store.database import Database
from calibrant.web import suspensions
from calibrant.web.context import Number, Service, Worker
from calibrant.web.dashboard.frame import HOME, go_to, page
from calibrant.web.dashboard.queue import lately_counted, waiting

router = APIRouter()

_MOST_ALARMS = 8
_MOST_GROUPS = 100


@router.get("")
def overview(request: Request, service: Service, worker: Worker) -> Response:
    database = service.database
    active, calibrator, standing = service.active.now
    groups = status.by_group(service.readings, calibrator, standing)
    counted = lately_counted(worker)
    recent = headline.recent_answers(database, active.calibration_id)
    return page(
        request,
        "overview",
        headline=headline.headline(database, active.calibration_id, groups, counted.items if counted else 0, recent),
        warnings=headline.warnings(calibrator, groups, recent),
        alarms=list(islice(alarms_of(groups, calibrator), _MOST_ALARMS)),
        groups=groups[:_MOST_GROUPS],
        group_count=len(groups),
        counted=counted,
        by_hand=[each for each in standing if each.origin == "hand"],
        progress=progress(database),
        timeline=timeline(database),
        active=active,
        candidate=_candidate(database, active),
        is_busy=jobs.is_any_unfinished(database),
        waiting=waiting(database),
        spooled=service.spool.size(),
    )


@router.post("/suspensions")
def suspend(service: Service) -> Response:
    suspensions.suspend_by_hand(service, None)
    return go_to(HOME)


@router.post("/suspensions/{id}/lift")
def lift(service: Service, id: Number) -> Response:
    suspensions.lift_suspension(service, id)
    return go_to(HOME)


def _candidate(database: Database, active: calibrations.Activation) -> int | None:
    """The newest calibration that was stored since the last activation, for a person to decide on."""
    for stored in calibrations.history(database):
        if stored.created_at < active.activated_at:
            break
        job = jobs.that_stored(database, stored.id)
        was_turned_down = job is not None and Recalibration.of(job).activates
        if not (stored.activated_at or was_turned_down):
            return stored.id
    return None
