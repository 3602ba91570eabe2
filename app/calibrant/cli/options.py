"""Options that several commands share, and their checks."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from calibrant.wire.moments import read_moment

if TYPE_CHECKING:
    from calibrant.store.database import Database


def _moment(text: str) -> float:
    try:
        return read_moment(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def share(value: float | None) -> float | None:
    if value is not None and not 0 < value < 1:
        raise typer.BadParameter("must be above 0 and below 1, such as 0.16")
    return value


def moment_option(text: str) -> object:
    return typer.Option(parser=_moment, metavar="WHEN", help=f"{text}: a date, a time, or an age such as 7d.")


DataDir = Annotated[Path | None, typer.Option(help="The service's folder. [default: ./calibrant-data]")]
DatabaseUrl = Annotated[str | None, typer.Option(help="postgresql://… [default: SQLite in the data dir]")]
Embedder = Annotated[
    str | None,
    typer.Option(envvar="CALIBRANT_EMBEDDER", help="A Hugging Face model or folder (ONNX), for trust's text features."),
]
AllowReorder = Annotated[
    bool,
    typer.Option("--allow-reorder/--keep-top", help="Serve what the fit believes, or keep the model's top option."),
]
NoText = Annotated[bool, typer.Option("--no-text", help="Learn nothing from the states' words.")]
Since = Annotated[float | None, moment_option("Only decisions from this time")]
Until = Annotated[float | None, moment_option("Only decisions before this time")]
QuestionName = Annotated[str | None, typer.Option(help="Only the question with this name.")]
Language = Annotated[str | None, typer.Option(help="Only this language.")]
Segment = Annotated[str | None, typer.Option(help="Only this segment.")]
ModelName = Annotated[str | None, typer.Option(help="Only this model.")]
Source = Annotated[str | None, typer.Option(help="Only this source's labels.")]


def open_log(
    data_dir: Path | None, database_url: str | None, *, create: bool = False, for_reading: bool = False
) -> "Database":
    from calibrant.settings import Storage, load
    from calibrant.store.schema import open_database

    return open_database(
        load(Storage, data_dir=data_dir, database_url=database_url), create=create, for_reading=for_reading
    )


def visible(text: str) -> str:
    """Users' text with no character that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)
