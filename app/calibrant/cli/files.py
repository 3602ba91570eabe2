"""Commands that work on rows and calibration files."""

import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, BadParameter, Option

from calibrant.cli.options import (
    AllowReorder,
    DatabaseUrl,
    DataDir,
    Embedder,
    Language,
    ModelName,
    QuestionName,
    Since,
    Source,
    Until,
    open_log,
    share,
)
from calibrant.errors import Invalid

if TYPE_CHECKING:
    from calibrant.wire.labelled import LabelledAnswer
    from calibrant.wire.rows import Row

Rows = Annotated[Path, Argument(help="JSON Lines, plain or .gz.")]


def fit(
    rows: Rows,
    out: Annotated[Path, Option(help="Where to write the calibration.")],
    upstream: Annotated[str | None, Option(help="Ask this model for the answers that rows lack.")] = None,
    reask: Annotated[bool, Option("--reask", help="Ask for every answer, recorded or not.")] = False,
    model: Annotated[str, Option(help="The model to ask, for rows that name none.")] = "jev-latest",
    concurrency: Annotated[int, Option(min=1, max=256, help="Requests to have in flight.")] = 8,
    answers: Annotated[Path | None, Option(help="Where asked answers are kept. [default: beside --out]")] = None,
    allow_reorder: AllowReorder = False,
    any_labels: Annotated[bool, Option("--any-labels", help="Also use labels that are marked as not random.")] = False,
    decision_grade: Annotated[
        float | None, Option(callback=share, help="The most error that is still decision-grade. [default: 0.16]")
    ] = None,
    ratings: Annotated[Path | None, Option(help="Choose the decision grade from columns `tvd` and `rating`.")] = None,
    embedder: Embedder = None,
) -> None:
    """Fit a calibration.json from labelled rows."""
    from calibrant.calibration.trust import DECISION_GRADE
    from calibrant.cli.fit_tables import print_fit
    from calibrant.embedding import load_embedder
    from calibrant.fitting import fit as fitting
    from calibrant.fitting.ratings import grade_from_ratings
    from calibrant.fitting.sample import collect
    from calibrant.wire.rows import read_rows

    if reask and not upstream:
        raise BadParameter("--reask needs --upstream URL")
    if ratings and decision_grade:
        raise BadParameter("give --ratings or --decision-grade, not both")
    _check_output(out, rows)
    if ratings:
        with Invalid.naming(ratings):
            decision_grade = grade_from_ratings(ratings.read_bytes())
    encoder, found = load_embedder(embedder), read_rows(rows)
    if upstream:
        from calibrant.cli.asking import Asking, with_answers

        kept = answers or out.with_name(f"{rows.name.partition('.')[0]}.answers.jsonl")
        found = with_answers(rows, Asking(upstream, model, concurrency, kept, reask))
    sample = collect(_labelled(found, raw_only=True), texts=bool(encoder))
    if not any_labels and (skewed := len(sample) - int(sample.random.sum())):
        _say(f"{skewed:,} labels are left out, since they are marked as no random sample; --any-labels uses them")
        sample = sample.take(sample.random > 0)
    grade = DECISION_GRADE if decision_grade is None else decision_grade
    with Invalid.naming(rows):
        fitted = fitting.fit(sample, allow_reorder=allow_reorder, decision_grade=grade, embedder=encoder)
    out.write_bytes(fitted.file.to_bytes())
    print_fit(fitted, out, allow_reorder=allow_reorder)


def apply(
    file: Annotated[Path, Argument(help="A calibration.json.")],
    rows: Rows,
    coverage: Annotated[float | None, Option(callback=share, help="Add a set at this level.")] = None,
    max_error: Annotated[float | None, Option(callback=share, help="Add automate at this error rate.")] = None,
    trust: Annotated[bool, Option("--trust", help="Add expected_error and trust.")] = False,
    embedder: Embedder = None,
) -> None:
    """Print each row with its response calibrated, as the service would."""
    from calibrant.calibration.apply import Case, calibrate, texts_to_embed
    from calibrant.calibration.lookup import read_calibrator
    from calibrant.calibration.trust import embed_all
    from calibrant.embedding import load_embedder
    from calibrant.wire.jsontext import dumps
    from calibrant.wire.request import language_of
    from calibrant.wire.rows import read_rows
    from calibrant.wire.served import Asks

    with Invalid.naming(file):
        calibration = read_calibrator(file.read_bytes())
    asks, encoder = Asks(coverage, max_error, trust), load_embedder(embedder)
    for name in calibration.embedders - {encoder.name if encoder else None} if trust else ():
        _say(f"trust uses simpler features, since the calibration wants --embedder {name}")

    def case_of(row: "Row") -> Case:
        texts = texts_to_embed(calibration, row.fields, asks, encoder.name) if encoder else {}
        embeddings = embed_all(encoder, texts) if encoder and texts else {}
        return Case(
            row.fields, row.response(raw_only=True), language_of(row.fields), asks, row.state_length, embeddings
        )

    remaining = map(case_of, read_rows(rows))
    while cases := list(islice(remaining, 128)):
        calibrate(calibration, cases)
        for case in cases:
            case.stamp(None, None, audit=False)
            sys.stdout.buffer.write(dumps(case.request) + b"\n")


def report(
    rows: Annotated[Path | None, Argument(help="JSON Lines, plain or .gz. [default: the log]")] = None,
    calibration: Annotated[Path | None, Option(help="Show raw answers beside this file's.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print every figure as JSON.")] = False,
    html: Annotated[Path | None, Option(help="Write one self-contained page.")] = None,
    details: Annotated[bool, Option("--details", help="Print the full tables for every group.")] = False,
    question: QuestionName = None,
    language: Language = None,
    model: ModelName = None,
    source: Source = None,
    since: Since = None,
    until: Until = None,
    served_by: Annotated[int | None, Option(min=1, max=2**31 - 1, help="Only this calibration's decisions.")] = None,
    sampling: Annotated[Literal["random", "other", "all"], Option(help="Which labels count.")] = "random",
    band: Annotated[float, Option(min=1e-9, max=0.499, help="How near to 0 or 1 counts as certain.")] = 0.05,
    recall: Annotated[float, Option(min=1e-9, max=1, help="The recall that a noul's threshold must reach.")] = 1.0,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Measure the answers in a file of rows, or else in the log."""
    from calibrant.calibration.file import read_file
    from calibrant.cli.report_tables import print_report
    from calibrant.reports import report as reports
    from calibrant.reports.html import as_html
    from calibrant.store.decisions import Where
    from calibrant.store.labels import Selection
    from calibrant.wire.rows import read_rows

    if rows and (since or until or served_by):
        raise BadParameter("--since, --until and --served-by apply to the log, and rows were given")
    if html:
        _check_output(html, rows, calibration)
    content = calibration.read_bytes() if calibration else None
    if calibration and content is not None:
        with Invalid.naming(calibration):
            read_file(content)
    options = reports.Options(sampling, band, recall, content)
    selection = Selection(Where(since, until, model=model, language=language, calibration=served_by), question, source)
    if rows:
        found = reports.report(selection.among(_labelled(read_rows(rows), raw_only=bool(calibration))), options)
        if not (found.groups or found.other_labels):
            raise Invalid.at((), f"{rows} has no labelled answer that matches; rows need `targets` and a `response`")
    else:
        found = reports.report_on_log(open_log(data_dir, database_url), selection, options)
    if html:
        subject = (rows.name if rows else "The log") + (f" under {calibration.name}" if calibration else "")
        html.write_text(as_html(found, subject), encoding="utf-8")
        _say(f"wrote {html}")
    if as_json:
        sys.stdout.buffer.write(found.model_dump_json().encode() + b"\n")
    elif not html:
        print_report(found, details=details)


def _labelled(rows: Iterable["Row"], *, raw_only: bool) -> Iterator["LabelledAnswer"]:
    unusable = unlabelled = 0
    for row in rows:
        unlabelled += not row.fields.get("targets")
        for answer in row.labelled(raw_only=raw_only):
            if answer:
                yield answer
            else:
                unusable += 1
    if unlabelled:
        _say(f"{unlabelled:,} rows are left out, since they have no `targets`")
    if unusable:
        _say(f"{unusable:,} labelled answers are left out, since they have no usable probabilities")


def _check_output(out: Path, *inputs: Path | None) -> None:
    """Before the work, so that none is lost."""
    if out.is_dir() or not out.parent.is_dir():
        raise Invalid.at((), f"cannot write {out}; name a file in a folder that exists")
    if out.exists() and any(each and out.samefile(each) for each in inputs):
        raise Invalid.at((), f"{out} is an input and would be overwritten; choose another name")


def _say(message: str) -> None:
    print(message, file=sys.stderr)
