"""Upload a helpdesk's export, with a choice of its columns."""

from functools import partial

from fastapi import APIRouter, Request, Response

from calibrant.feedback.labels import Declared
from calibrant.store.known import known_values
from calibrant.web import feedback
from calibrant.web.context import Service, Upload
from calibrant.web.dashboard.frame import page
from calibrant.wire.questions import Numbering
from calibrant.wire.records import column_names

router = APIRouter()


@router.get("/labels")
def form(request: Request, service: Service) -> Response:
    return page(request, "labels", questions=sorted(known_values(service.database).question))


@router.post("/labels/columns")
def columns(request: Request, service: Service, file: Upload) -> Response:
    return page(request, "columns", names=feedback.run_on(service, file, partial(column_names, file.content, "labels")))


@router.post("/labels")
def upload(
    request: Request,
    service: Service,
    file: Upload,
    dry_run: bool = False,
    is_random: bool = False,
    levels: Numbering | None = None,
    question: str | None = None,
    reference: str | None = None,
    label: str | None = None,
    source: str | None = None,
) -> Response:
    sampling: Declared = "random" if is_random else None
    receipt = feedback.upload_labels(service, file, sampling, dry_run, levels, question, reference, label, source)
    return page(request, "receipt", receipt=receipt, dry_run=dry_run)
