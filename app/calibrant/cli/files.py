"""Commands that work on rows and calibration files."""

import json
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from calibrant.cli.options import (
    AllowReorder,
    DatabaseUrl,
    DataDir,
    Embedder,
    Language,
    NoText,
    QuestionName,
    Segment,
    Since,
    Source,
    Until,
    open_log,
    share,
)
from calibrant.wire.moments import written

FORMATS = "JSON Lines or a JSON array of rows, or a table as CSV or Parquet; plain or gzipped; - for standard input."

Questions = Annotated[Path | None, Option(help="For a table: a file with a request's `questions` object.")]
Levels = Annotated[
    Literal["names", "positions"] | None,
    Option(help="What a number means as the label of a score whose levels are named by numbers."),
]


def _level(text: str) -> object:
    """As a request would have it. Text that spells no value stays text, and is refused as such."""
    for read in (float, json.loads):
        with suppress(ValueError, RecursionError):
            return read(text)
    return text


def _level_option(text: str) -> object:
    return Option(parser=_level, metavar="LEVEL", help=text)


def fit(
    rows: Annotated[list[Path], Argument(help=f"One file or several. {FORMATS}")],
    out: Annotated[Path, Option(help="Where to write the calibration.")],
    questions: Questions = None,
    model: Annotated[
        str | None, Option(help="The model that answered, or is to be asked, for rows that name none.")
    ] = None,
    levels: Levels = None,
    upstream: Annotated[str | None, Option(help="Ask this model for the answers that rows lack.")] = None,
    reask: Annotated[bool, Option("--reask", help="Ask for every answer, recorded or not.")] = False,
    concurrency: Annotated[int, Option(min=1, max=256, help="Requests to have in flight.")] = 8,
    answers: Annotated[Path | None, Option(help="Where asked answers are kept. [default: beside --out]")] = None,
    allow_reorder: AllowReorder = True,
    no_text: NoText = False,
    any_labels: Annotated[bool, Option("--any-labels", help="Also use labels that are marked as not random.")] = False,
    decision_grade: Annotated[
        float | None, Option(callback=share, help="The most error that is still decision-grade. [default: 0.16]")
    ] = None,
    ratings: Annotated[Path | None, Option(help="Choose the decision grade from columns `tvd` and `rating`.")] = None,
    trust: Annotated[bool, Option("--trust", help="Also print how well each answer's error is predicted.")] = False,
    embedder: Embedder = None,
) -> None:
    """Fit a calibration.json from labelled rows."""
    from calibrant.cli.fit_tables import print_fit
    from calibrant.library import fitting

    calibration = fitting.fit(
        rows,
        questions=questions,
        model=model,
        levels=levels,
        out=out,
        allow_reorder=allow_reorder,
        no_text=no_text,
        any_labels=any_labels,
        decision_grade=decision_grade,
        ratings=ratings,
        embedder=embedder,
        upstream=upstream,
        reask=reask,
        concurrency=concurrency,
        answers=answers,
    )
    assert calibration.fit
    print_fit(calibration.fit, out, with_trust=trust or bool(embedder or ratings or decision_grade))


def apply(
    file: Annotated[Path, Argument(help="A calibration.json.")],
    rows: Annotated[Path, Argument(help=FORMATS)],
    coverage: Annotated[Any, _level_option("Add a set at this level, or at those by question, as JSON.")] = None,
    max_error: Annotated[Any, _level_option("Add automate at this error rate, or at those by question.")] = None,
    recall: Annotated[Any, _level_option('Levels by question and option, as JSON: {"fraud": {"yes": 0.9}}.')] = None,
    trust: Annotated[bool, Option("--trust", help="Add expected_error and trust.")] = False,
    questions: Questions = None,
    model: Annotated[str | None, Option(help="The model that answered, for rows that name none.")] = None,
    embedder: Embedder = None,
) -> None:
    """Print each row with its response calibrated, as the service would."""
    from calibrant.library.applying import apply_lazily
    from calibrant.wire.jsontext import dumps

    calibrated = apply_lazily(
        rows,
        file,
        questions=questions,
        model=model,
        trust=trust,
        embedder=embedder,
        coverage=coverage,
        max_error=max_error,
        recall=recall,
    )
    for row in calibrated:
        sys.stdout.buffer.write(dumps(row) + b"\n")


def report(
    rows: Annotated[Path | None, Argument(help=f"{FORMATS} [default: the log]")] = None,
    calibration: Annotated[Path | None, Option(help="Show raw answers beside this file's.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print every figure as JSON.")] = False,
    html: Annotated[Path | None, Option(help="Write one self-contained page.")] = None,
    details: Annotated[bool, Option("--details", help="Print the full tables for every group.")] = False,
    questions: Questions = None,
    levels: Levels = None,
    question: QuestionName = None,
    language: Language = None,
    segment: Segment = None,
    model: Annotated[str | None, Option(help="Only this model, which is also that of rows that name none.")] = None,
    source: Source = None,
    since: Since = None,
    until: Until = None,
    served_by: Annotated[
        int | None, Option(min=0, max=2**31 - 1, help="Only this calibration's decisions; 0 for none.")
    ] = None,
    sampling: Annotated[Literal["random", "other", "all"], Option(help="Which labels count.")] = "random",
    band: Annotated[float, Option(help="How near to 0 or 1 counts as certain.")] = 0.05,
    recall: Annotated[float, Option(help="The recall that a noul's threshold must reach.")] = 1.0,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Measure the answers in a file of rows, or else in the log."""
    from calibrant.cli.report_tables import print_report
    from calibrant.library import reporting
    from calibrant.library.guards import check_output

    if rows and (since or until or served_by is not None):
        raise BadParameter("--since, --until and --served-by apply to the log, and rows were given")
    if questions and not rows:
        raise BadParameter("--questions applies to a table, and none was given; --question NAME picks one of the log's")
    if html:
        check_output(html, [each for each in (rows, calibration, questions) if each and each.exists()])
    if rows:
        found = reporting.report(
            rows,
            calibration,
            questions=questions,
            model=model,
            levels=levels,
            question=question,
            language=language,
            segment=segment,
            source=source,
            sampling=sampling,
            band=band,
            recall=recall,
        )
    else:
        from calibrant.evidence.selection import Selection
        from calibrant.feedback.measuring import report_on_log
        from calibrant.library.calibration import load
        from calibrant.store.decisions import Where

        options = replace(reporting.report_options(sampling, band, recall), raw_apart=not as_json)
        content = load(calibration).content if calibration else None
        where = Where(since, until, model=model, language=language, segment=segment, calibration=served_by)
        selection = Selection(question=question, source=source)
        database = open_log(data_dir, database_url, for_reading=True)
        figures = report_on_log(database, where, selection, options, content)
        times = {name: f"{written(at):%Y-%m-%d %H:%M} UTC" for name, at in (("since", since), ("until", until)) if at}
        filters = {"question": question, "language": language, "segment": segment, "model": model, "source": source}
        found = reporting.titled(figures, "The log", calibration, times | filters | {"served by": served_by}, options)
    if html:
        found.save(html)
        print(f"wrote {html}", file=sys.stderr)
    if as_json:
        sys.stdout.buffer.write(found.model_dump_json().encode() + b"\n")
    elif not html:
        print_report(found, details=details)
