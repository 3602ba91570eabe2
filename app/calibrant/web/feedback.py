"""Routes that take labels in, and report what they show."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query

from calibrant import offload
from calibrant.feedback.label_files import Columns
from calibrant.feedback.labels import Declared, upload
from calibrant.feedback.receipts import Receipt
from calibrant.offload import Result
from calibrant.reports.figures import Report
from calibrant.runtime import Runtime
from calibrant.store import labels
from calibrant.web.context import File, Service, Upload
from calibrant.web.openapi import LABELS_BODY
from calibrant.web.queries import ReportQuery
from calibrant.wire.questions import Numbering

labels_router = APIRouter(tags=["labels"])
report_router = APIRouter(tags=["log"])

_SMALL_UPLOAD = 64 << 10
# A program may ask for a report again and again, so only a small one is made beside decisions.
_FEW_LABELS = 500
_SAMPLING = (
    "Leave it out for outcomes: the log decides which count. `random`: a part of the tickets, drawn at random. "
    "`audit`: from the review queue. `other`: never to count, whatever was said before"
)
_LEVELS = "What a number means as the label of a score whose levels are named by numbers, if the file leaves it open"
_Column = Annotated[str | None, Query(description="A helpdesk's own name for it. Only named columns are then read")]


@labels_router.post("/v1/labels", openapi_extra=LABELS_BODY)
def upload_labels(
    service: Service,
    file: Upload,
    sampling: Annotated[Declared, Query(description=_SAMPLING)] = None,
    dry_run: bool = False,
    levels: Annotated[Numbering | None, Query(description=_LEVELS)] = None,
    question: Annotated[str | None, Query(description="The name of the question that all rows are about")] = None,
    reference_column: _Column = None,
    label_column: _Column = None,
    source_column: _Column = None,
) -> Receipt:
    """Say what proved true. Sending the same labels again changes nothing. The label token opens this route too."""
    columns = Columns(question, reference_column, label_column, source_column)
    work = partial(upload, service.database, file.content, columns, sampling=sampling, levels=levels, dry_run=dry_run)
    return run_on(service, file, work)


def run_on(service: Runtime, file: File, work: Callable[[], Result]) -> Result:
    """For work that reads a file of labels."""
    is_large = len(file.content) > _SMALL_UPLOAD
    return offload.run_on_upload(work, apart=is_large, max_upload_bytes=service.settings.max_upload_bytes)


@report_router.get("/report")
def get_report(service: Service, query: Annotated[ReportQuery, Query()]) -> Report:
    """What `calibrant report --json` prints for the log."""
    return offload.run(query.work(service.database), apart=labels.are_more_than(service.database, _FEW_LABELS))
