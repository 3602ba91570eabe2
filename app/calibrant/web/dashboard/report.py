"""The report on the log."""

from functools import partial

from fastapi import APIRouter, Request, Response

from calibrant import offload
from calibrant.reports.figures import Report
from calibrant.store import labels, watches
from calibrant.store.database import Database
from calibrant.web.cache import Latest
from calibrant.web.context import Parts, Service, Worker
from calibrant.web.dashboard.filters import read_form
from calibrant.web.dashboard.frame import page
from calibrant.web.queries import ReportQuery

router = APIRouter()


class _Query(ReportQuery, frozen=True):
    raw_apart: bool = True


@router.get("/report")
def report(request: Request, service: Service, worker: Worker, group: str = "") -> Response:
    form = read_form(request, service, _Query)
    found, working = _latest(worker, service.database, form.query) if form.query else Latest(None, working=False)
    for field in ("language", "model"):
        form.offer_too(field, (getattr(each, field) for each in found.groups) if found else ())
    return page(request, "report", form.status, report=found, working=working, form=form, wanted=group)


def _latest(worker: Parts, database: Database, query: ReportQuery) -> Latest[Report]:
    version = labels.version(database)
    # The monitor keeps the whole report on a long log ready, for as long as it reads all of that log.
    if query == _Query() and (kept := watches.load(database, [watches.REPORT]).get(watches.REPORT)):
        return Latest(Report.model_validate_json(kept.readings), working=kept.state != str(version))
    work = partial(offload.run, query.work(database), apart=labels.are_more_than(database, labels.READ_AT_A_GLANCE))
    return worker.background.latest(query, version, work)
