"""The report on the log."""

from functools import partial

from fastapi import APIRouter, Request, Response

from calibrant import offload
from calibrant.reports.figures import Report
from calibrant.store import labels, watches
from calibrant.web.cache import PATIENCE_SECONDS
from calibrant.web.context import Service, Worker
from calibrant.web.dashboard.filters import read_form
from calibrant.web.dashboard.frame import page
from calibrant.web.queries import ReportQuery

router = APIRouter()


class _Query(ReportQuery, frozen=True):
    raw_apart: bool = True


@router.get("/report")
def report(request: Request, service: Service, worker: Worker, group: str = "") -> Response:
    form = read_form(request, service, _Query)
    query = form.query
    version = labels.version(service.database)
    # The monitor keeps the whole report on a long log ready, for as long as it reads all of that log.
    kept = watches.load(service.database, [watches.REPORT]).get(watches.REPORT)
    whole = Report.model_validate_json(kept.readings) if kept else None
    found, working = None, False
    if kept and query == _Query():
        found, working = whole, kept.state != str(version)
    elif query:
        is_long = labels.are_more_than(service.database, labels.READ_AT_A_GLANCE)
        work = partial(offload.run, query.work(service.database), apart=is_long)
        found, working = worker.background.latest(query, version, work, 0 if is_long else PATIENCE_SECONDS)
    shown = found or whole
    for field in ("language", "model"):
        form.offer_too(field, (getattr(each, field) for each in shown.groups) if shown else ())
    preview = _preview(whole, form.chosen) if whole and not found else None
    return page(request, "report", form.status, report=found, preview=preview, working=working, form=form, wanted=group)


def _preview(whole: Report, chosen: dict[str, str]) -> Report | None:
    """Where the filters only pick among its groups, the whole report has their figures already."""
    if not chosen.keys() <= {"question", "language", "model"}:
        return None
    groups = [each for each in whole.groups if all(getattr(each, name) == value for name, value in chosen.items())]
    return whole.model_copy(update={"groups": groups}) if groups else None
