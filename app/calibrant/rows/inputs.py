"""Read rows from whatever a user gives. Several inputs are read as if they were one."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from calibrant.errors import Invalid
from calibrant.rows.files import STANDARD_INPUT, file_rows, name_of
from calibrant.rows.memory import as_json, frame_rows, is_frame, object_rows
from calibrant.rows.row import Defaults, Row
from calibrant.wire.jsontext import Json
from calibrant.wire.listed import named_if_listed
from calibrant.wire.request import QUESTION_IDS, read_question_ids


class Frame(Protocol):
    """A pandas or Polars DataFrame, or an Arrow table."""

    @property
    def columns(self) -> Any: ...

    @property
    def shape(self) -> Any: ...


FileName: TypeAlias = str | PathLike[str]
Rows: TypeAlias = FileName | Frame | Iterable[Mapping[Any, Any]] | Sequence[FileName | Frame]
Questions: TypeAlias = FileName | Mapping[str, Any] | list[Mapping[str, Any]]


class Inputs:
    """Files, DataFrames and iterables, with the `questions` and the `model` for rows that do not give them."""

    def __init__(
        self, rows: Rows, questions: Questions | None = None, model: str | None = None, known: Collection[str] = ()
    ) -> None:
        if not isinstance(model, str | None):
            raise Invalid.at((), f"model must be its name as text, such as 'jev-1.13.0', not {model!r}")
        self._parts = _parts(rows)
        request = {} if questions is None else read_request(questions)
        self._defaults = Defaults(request.get("questions"), model, known, read_question_ids(request.get(QUESTION_IDS)))

    @property
    def files(self) -> list[Path]:
        return [part for part in self._parts if isinstance(part, Path) and part != STANDARD_INPUT]

    @property
    def name(self) -> str:
        """For a message."""
        return ", ".join(name_of(part) for part in self._parts if isinstance(part, Path)) or "the rows"

    def apart(self) -> list["Inputs"]:
        """Each file, DataFrame or iterable by itself."""
        alone = [copy(self) for _ in self._parts]
        for inputs, part in zip(alone, self._parts, strict=True):
            inputs._parts = [part]
        return alone

    def __iter__(self) -> Iterator[Row]:
        number = 0
        for part in self._parts:
            for row in self._rows_of(part, rows_before=number):
                number = row.number
                yield row

    def _rows_of(self, part: Any, rows_before: int) -> Iterator[Row]:
        if isinstance(part, Path):
            return file_rows(part, self._defaults, rows_before)
        if is_frame(part):
            return frame_rows(part, self._defaults, rows_before)
        return object_rows(part, self._defaults, rows_before)


def _parts(rows: Any) -> list[Any]:
    if is_frame(rows) or isinstance(rows, str | PathLike):
        rows = [rows]
    elif (
        isinstance(rows, Mapping | bytes)
        or not isinstance(rows, Iterable)
        or hasattr(rows, "read")
        or hasattr(rows, "dtype")
    ):
        given = type(rows).__name__
        raise Invalid.at((), f"rows cannot be a {given}; give a path, a DataFrame, or a list of rows or records")
    remaining = iter(rows)
    first = list(islice(remaining, 1))
    everything = chain(first, remaining)
    if not any(is_frame(part) or isinstance(part, str | PathLike) for part in first):
        return [everything]
    parts = [Path(part) if isinstance(part, str | PathLike) else part for part in everything]
    _check_files([part for part in parts if isinstance(part, Path)])
    return parts


def _check_files(files: list[Path]) -> None:
    """Before the first is read. Rows with no id would count twice, and make a promise look better founded."""
    seen = set()
    for file in files:
        status = None if file == STANDARD_INPUT else file.stat()
        identity = (status.st_dev, status.st_ino) if status else None
        if identity in seen:
            raise Invalid.at((), f"{name_of(file)} is given twice; name each input once")
        seen.add(identity)


def read_request(given: Questions) -> Json:
    """From a request's `questions` object, or a whole request."""
    name = "`questions`"
    if isinstance(given, str | PathLike):
        name = str(given)
        try:
            questions = json.loads(Path(given).read_bytes())
        except (ValueError, RecursionError) as error:
            raise Invalid.at((), f"{name} is not valid JSON ({error}); correct it") from None
    else:
        questions = given
    questions = as_json(questions, name)
    if isinstance(questions, dict) and _are_questions(questions.get("questions")):
        return named_if_listed(questions)
    if not _are_questions(questions):
        example = '{"refund": {"type": "noul", "instructions": "Is a refund due?"}}'
        raise Invalid.at((), f"{name} must map each name to its question, as a request does: {example}")
    return named_if_listed({"questions": questions})


def _are_questions(value: Any) -> bool:
    if not isinstance(value, dict | list) or not value:
        return False
    questions = value.values() if isinstance(value, dict) else value
    return all(isinstance(question, dict) and "type" in question for question in questions)
