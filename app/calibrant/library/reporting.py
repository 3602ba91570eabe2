"""`calibrant.report`: measure the labelled answers of rows."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import get_args

from pydantic import PrivateAttr

from calibrant.calibration.lookup import Calibrator
from calibrant.errors import Invalid
from calibrant.evidence.collect import collect
from calibrant.evidence.counting import Sampling
from calibrant.evidence.selection import Selection
from calibrant.library.calibration import Calibration, as_calibration
from calibrant.library.guards import SAME_AS_FITTED, check_between, give_notice
from calibrant.library.page import Page
from calibrant.reports import figures
from calibrant.reports import report as reports
from calibrant.reports.certainty import BAND
from calibrant.reports.html import as_html
from calibrant.rows.inputs import FileName, Inputs, Questions, Rows
from calibrant.rows.numbering import with_numbering
from calibrant.rows.row import LeftOut
from calibrant.wire.questions import Numbering
from calibrant.wire.request import read_segment


class Report(figures.Report, Page):
    """The report's figures, as typed fields. A notebook shows it as a page, and `model_dump()` gives a dict."""

    _subject: str = PrivateAttr("")

    def _page(self, *, framed: bool) -> str:
        return as_html("standalone.html", framed=framed, subject=self._subject, report=self)

    def __repr__(self) -> str:
        return f"<Report on {self.overall.n:,} labelled answers in {len(self.groups):,} groups>"

    __str__ = __repr__


def report(
    rows: Rows,
    calibration: Calibration | FileName | None = None,
    *,
    questions: Questions | None = None,
    model: str | None = None,
    levels: Numbering | None = None,
    question: str | None = None,
    language: str | None = None,
    segment: str | None = None,
    source: str | None = None,
    sampling: Sampling = "random",
    band: float = BAND,
    recall: float = 1.0,
) -> Report:
    """Measure answers against their labels. What is left out is counted in a `Notice`.

    Args:
        rows: As for `fit`. To learn how a calibration will do, give rows that it was not fitted on.
        calibration: From `fit` or `load`, or the path of a file. The raw figures then stand beside its own.
        questions: As for `fit`. A table needs the same `questions` and `model` as it was fitted with.
        model: Only this model's answers. It is also the model of rows that name none.
        levels: As for `fit`.
        question: Only the question with this name.
        language: Only this language.
        segment: Only this segment.
        source: Only this source's labels, whatever the case of its name.
        sampling: Which labels count: `random`, `other` or `all`.
        band: How near to 0 or 1 counts as certain.
        recall: The recall that a noul's threshold must reach.

    Raises:
        Invalid: With the row, the cause and the remedy; or if no labelled answer matches.
    """
    options = replace(report_options(sampling, band, recall), segment=read_segment(segment))
    loaded = None if calibration is None else as_calibration(calibration)
    inputs = Inputs(rows, questions, model, loaded.calibrator.question_keys if loaded else ())
    left_out = LeftOut()
    numbered = with_numbering(inputs, levels)
    labelled = (answer for row in numbered for answer in row.labelled(left_out, raw_only=loaded is not None))
    answers = Selection(question=question, source=source, model=model, language=language).among(labelled)
    if loaded:
        found = reports.report_under(answers, loaded.calibrator, options)
    else:
        as_recorded = Calibrator()
        found = reports.report(collect(answers, words=False), lambda _: as_recorded, options)
    give_notice(left_out.notices())
    if not (found.groups or found.other_labels):
        needs = "rows need `targets` and a `response`, and a table `label` and probabilities"
        if question or source or model or language or segment:
            needs = f"check --question, --source, --model, --language and --segment; {needs}"
        raise Invalid.at((), f"{inputs.name} has no labelled answer that matches; {needs}")
    if loaded and loaded.calibrator.models and found.groups and not found.overall.promises:
        give_notice([f"no answer got a promise; check their language and their state, and {SAME_AS_FITTED}"])
    subject = ", ".join(file.name for file in inputs.files) or "Rows"
    filters = {"question": question, "language": language, "segment": segment, "model": model, "source": source}
    return titled(found, subject, calibration, filters, options)


def report_options(sampling: Sampling, band: float, recall: float) -> reports.ReportOptions:
    if sampling not in get_args(Sampling):
        raise Invalid.at((), f"sampling must be one of {', '.join(get_args(Sampling))}, not {sampling!r}")
    check_between("band", band, 0, 0.5)
    check_between("recall", recall, 0, 1, high_allowed=True)
    return reports.ReportOptions(sampling, float(band), float(recall))


def titled(
    found: figures.Report,
    subject: str,
    calibration: Calibration | FileName | None,
    filters: Mapping[str, object],
    options: reports.ReportOptions,
) -> Report:
    """The figures, with what their page says that they are about."""
    if calibration is not None:
        name = "a calibration" if isinstance(calibration, Calibration) else Path(calibration).name
        subject += f" under {name}"
    chosen = {**filters, "sampling": None if options.sampling == "random" else options.sampling}
    subject += "".join(f" · {name}: {value}" for name, value in chosen.items() if value is not None)
    shown = Report(**dict(found))
    shown._subject = subject
    return shown
