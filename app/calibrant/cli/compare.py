"""The command that puts models or wordings side by side."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from calibrant.cli.files import FORMATS, Levels
from calibrant.cli.options import (
    DatabaseUrl,
    DataDir,
    Language,
    NoText,
    QuestionName,
    Segment,
    Since,
    Until,
    open_log,
)

if TYPE_CHECKING:
    from calibrant.rows.inputs import Rows


def compare(
    rows: Annotated[list[Path] | None, Argument(help=f"One file or several. {FORMATS} [default: the log]")] = None,
    upstream: Annotated[str | None, Option(help="Where to ask. [default: compare recorded answers]")] = None,
    model: Annotated[list[str] | None, Option(help="A model to ask. Repeatable.")] = None,
    questions: Annotated[
        list[Path] | None, Option(help="A wording: a file with a request's `questions`. Repeatable.")
    ] = None,
    repeats: Annotated[int, Option(help="Ask this many times, and show how far the answers move.")] = 1,
    coverage: Annotated[float, Option(help="The level of the sets whose size is compared.")] = 0.9,
    max_error: Annotated[float, Option(help="The level at which the share automated is compared.")] = 0.05,
    as_json: Annotated[bool, Option("--json", help="Print every figure as JSON.")] = False,
    html: Annotated[Path | None, Option(help="Write one self-contained page.")] = None,
    levels: Levels = None,
    no_text: NoText = False,
    concurrency: Annotated[int, Option(min=1, max=256, help="Requests to have in flight.")] = 8,
    answers: Annotated[Path | None, Option(help="Keep asked answers in this file, and reuse those in it.")] = None,
    question: QuestionName = None,
    language: Language = None,
    segment: Segment = None,
    since: Since = None,
    until: Until = None,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Measure several models or wordings on the same labelled items."""
    from calibrant.cli.terminal import say, table
    from calibrant.comparing.tables import tables_of
    from calibrant.library import comparing
    from calibrant.library.guards import check_output

    if rows and (question or language or segment or since or until):
        raise BadParameter(
            "--question, --language, --segment, --since and --until apply to the log, and rows were given"
        )
    if html:
        check_output(html, [each for each in (*(rows or ()), *(questions or ()), answers) if each and each.exists()])
    labelled: Rows = rows or []
    if not rows:
        from calibrant.feedback.export import Wanted, export
        from calibrant.store.decisions import Where

        database = open_log(data_dir, database_url, for_reading=True)
        where = Where(since, until, language=language, segment=segment)
        labelled = export(database, where, Wanted(question, contested=True))
    found = comparing.compare(
        labelled,
        upstream=upstream,
        models=model or (),
        questions=questions or (),
        repeats=repeats,
        coverage=coverage,
        max_error=max_error,
        levels=levels,
        no_text=no_text,
        concurrency=concurrency,
        answers=answers,
    )
    if html:
        found.save(html)
        print(f"wrote {html}", file=sys.stderr)
    if as_json:
        sys.stdout.buffer.write(found.model_dump_json().encode() + b"\n")
        return
    for each in tables_of(found):
        table(*each)
    say(found.verdict)
