"""Query parameters that the API and the dashboard share."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, model_validator

from calibrant.evidence.counting import Sampling
from calibrant.evidence.selection import Selection
from calibrant.feedback.measuring import report_on_log
from calibrant.reports.certainty import BAND
from calibrant.reports.figures import Report
from calibrant.reports.report import ReportOptions
from calibrant.store.database import Database
from calibrant.store.decisions import Where
from calibrant.wire.moments import read_moment


def _readable(text: str | None) -> str | None:
    """Checked and kept as text, since an age means another time on each look."""
    if text:
        read_moment(text)
    return text


_Moment = Annotated[
    str | None,
    AfterValidator(_readable),
    Field(description="A date, a time with its zone (else UTC), or an age such as 7d or 12h", examples=["7d"]),
]


class Filters(BaseModel, frozen=True):
    since: _Moment = None
    until: _Moment = None
    language: str | None = None
    segment: str | None = None
    model: str | None = None
    calibration: int | None = Field(default=None, ge=0, le=2**31 - 1, description="Only its decisions; 0 for none")

    @model_validator(mode="before")
    @classmethod
    def _blank_is_absent(cls, given: Any) -> Any:
        trimmed = {name: value.strip() if isinstance(value, str) else value for name, value in given.items()}
        return {name: value for name, value in trimmed.items() if value != ""}

    def where(self, **more: Any) -> Where:
        since, until = (read_moment(each) if each else None for each in (self.since, self.until))
        named = self.model_dump(include={"model", "language", "segment", "calibration"})
        return Where(since, until, **named, **more)


class DecisionQuery(Filters, frozen=True):
    reference: str | None = None
    cursor: str | None = Field(default=None, description="The `next_cursor` of the page before")
    limit: int = Field(default=50, ge=1, le=1000)


class ReportQuery(Filters, frozen=True):
    question: str | None = Field(default=None, description="A question's name")
    source: str | None = Field(default=None, description="Count only this source's labels")
    sampling: Sampling = "random"
    band: float = Field(default=BAND, gt=0, lt=0.5, description="How near to 0 or 1 counts as certain")
    recall: float = Field(default=1.0, gt=0, le=1, description="The recall that a noul's threshold must reach")
    raw_apart: bool = Field(default=False, description="Set apart the answers that had no calibration, as pages do")

    def work(self, database: Database) -> Callable[[], Report]:
        """The making of this report, in a form that another process can be given."""
        selection = Selection(question=self.question, source=self.source)
        options = ReportOptions(self.sampling, self.band, self.recall, raw_apart=self.raw_apart)
        return partial(report_on_log, database, self.where(), selection, options)
