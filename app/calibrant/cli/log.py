"""Commands that work on the log."""

import sys
from typing import Annotated, Literal

from typer import BadParameter, Exit, Option

from calibrant.cli.options import (
    AllowReorder,
    DatabaseUrl,
    DataDir,
    Embedder,
    Language,
    ModelName,
    NoText,
    QuestionName,
    Segment,
    Since,
    Source,
    Until,
    moment_option,
    open_log,
    share,
    visible,
)

DECLINED = 3


def recalibrate(
    activate: Annotated[
        Literal["never", "if-better"] | None,
        Option(help="When to activate the candidate. [default: never, or with --reask if-better]"),
    ] = None,
    reask: Annotated[
        str | None, Option(metavar="MODEL", help="Ask this model about the labelled states, and add its groups.")
    ] = None,
    upstream: Annotated[
        str | None, Option(envvar="CALIBRANT_UPSTREAM", help="Where to ask it. [default: the running service's]")
    ] = None,
    days: Annotated[float, Option(min=1e-6, max=36_500, help="How far back to read the log.")] = 30,
    allow_reorder: AllowReorder = True,
    no_text: NoText = False,
    decision_grade: Annotated[
        float, Option(callback=share, help="The most error that is still decision-grade.")
    ] = 0.16,
    embedder: Embedder = None,
    as_json: Annotated[bool, Option("--json", help="Print the job as the API would.")] = False,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Fit a candidate from the log's labels.

    Exits with 0 when a candidate is stored, 3 when the job declines, and 1 when it fails.
    """
    from calibrant.cli.job_tables import print_job
    from calibrant.cli.waiting import run_job
    from calibrant.feedback.job_records import Recalibration
    from calibrant.settings import UpstreamSettings, load
    from calibrant.wire.answers import LONGEST_MODEL_NAME

    if reask is not None and not 0 < len(reask) <= LONGEST_MODEL_NAME:
        raise BadParameter(f"--reask needs a model's name, of up to {LONGEST_MODEL_NAME} characters")
    settings = load(UpstreamSettings, upstream=upstream) if upstream else None
    request = Recalibration(
        activate=activate,
        reask=reask,
        days=days,
        allow_reorder=allow_reorder,
        no_text=no_text,
        decision_grade=decision_grade,
    )
    state = run_job(open_log(data_dir, database_url), request, embedder, settings)
    if as_json:
        print(state.model_dump_json())
    else:
        print_job(state)
    raise Exit({"succeeded": 0, "declined": DECLINED}.get(state.status, 1))


def export(
    labelled: Annotated[bool, Option("--labelled", help="Only answers that have a label.")] = False,
    question: QuestionName = None,
    language: Language = None,
    segment: Segment = None,
    model: ModelName = None,
    source: Source = None,
    since: Since = None,
    until: Until = None,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Print the log as rows, with raw answers."""
    from calibrant.feedback.export import Wanted
    from calibrant.feedback.export import export as rows
    from calibrant.store.decisions import Where
    from calibrant.wire.jsontext import dumps

    database = open_log(data_dir, database_url, for_reading=True)
    where = Where(since, until, model=model, language=language, segment=segment)
    for row in rows(database, where, Wanted(question, source, labelled_only=labelled)):
        sys.stdout.buffer.write(dumps(row) + b"\n")


def prune(
    older_than: Annotated[float | None, moment_option("Delete decisions before this time")] = None,
    reference: Annotated[list[str] | None, Option(help="Erase this ticket's decisions and labels. Repeatable.")] = None,
    include_labelled: Annotated[bool, Option("--include-labelled", help="Also old decisions with labels.")] = False,
    include_audit: Annotated[bool, Option("--include-audit", help="Also old decisions awaiting review.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Count, and delete nothing.")] = False,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Delete old decisions, or erase those of a ticket."""
    from calibrant.settings import Storage, load
    from calibrant.store import erasure, reserve, retention
    from calibrant.store.spool import Spool
    from calibrant.wire.jsontext import plain

    if (older_than is None) == (not reference):
        raise BadParameter("give either --older-than 90d or --reference ID")
    storage = load(Storage, data_dir=data_dir, database_url=database_url)
    with reserve.drawn_on(storage):
        database = open_log(data_dir, database_url)
        verb = "would delete" if dry_run else "deleted"
        if older_than is not None:
            removed = retention.prune(
                database, older_than, labelled=include_labelled, audit=include_audit, dry_run=dry_run
            )
            print(f"{verb} {removed.decisions:,} decisions; kept {removed.kept:,} that are labelled or await review")
        for each in reference or ():
            count = erasure.erase(database, Spool(storage), plain(each.strip()), dry_run=dry_run)
            print(f"{verb} {count:,} decisions with the reference {visible(each)}")


def migrate(data_dir: DataDir = None, database_url: DatabaseUrl = None) -> None:
    """Create or upgrade the database's schema. `serve` does this too."""
    from calibrant.store.schema import REVISION

    print(f"{open_log(data_dir, database_url, create=True).name} is at schema {REVISION}")
