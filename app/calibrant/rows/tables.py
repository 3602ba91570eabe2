"""Turn a table, which has one answer a line, into rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from calibrant.errors import Invalid
from calibrant.rows.columns import (
    CALIBRATED,
    HOW_TO_NAME,
    Columns,
    identifier,
    known_positions,
    present,
    read_columns,
    slack,
    text,
)
from calibrant.rows.layouts import FilledColumns, Layout, unworded_layout, worded_layout
from calibrant.rows.row import Defaults, Row
from calibrant.wire.answers import Answer, model_of
from calibrant.wire.jsontext import Json, dumps, loads
from calibrant.wire.listed import Listed, with_names
from calibrant.wire.questions import Question
from calibrant.wire.request import QUESTION_IDS

# How each is read. A segment may well be called NA.
_NAMING_COLUMNS = {"id": identifier, "item": identifier, "lang": identifier, "segment": text}


class Table(NamedTuple):
    """`lines` gives each line's place and its cells, anew at each call. An error calls a place a `unit`."""

    name: str
    unit: str
    header: Sequence[str]
    lines: Callable[[], Iterator[tuple[int, Sequence[Any]]]]


@dataclass(slots=True)
class TableRow(Row):
    """A line with one question. Its `response` is written out only for those who need more than its probabilities.

    `head` is that response without its answers. Once the fields have a whole one, it is read as any row's is.
    """

    layout: Layout
    head: Json
    values: list[float] | None
    choice: str | None

    @property
    def is_answered(self) -> bool:
        return self.values is not None or "response" in self.fields

    @property
    def is_partial(self) -> bool:
        values = self.values
        return values is not None and len(values) > 1 and 0 < sum(values) < 1 - slack(values)

    def response(self, *, raw_only: bool) -> Json:
        if "response" not in self.fields:
            if not self.layout.positions:
                raise self.error("no probabilities; add their columns, or have `calibrant fit --upstream URL` ask")
            answers = {self.layout.name: self.layout.body(self.values, self.choice)}
            is_listed = self.layout.question.is_listed
            self.fields["response"] = self.head | {"answers": with_names(answers) if is_listed else answers}
        return Row.response(self, raw_only=raw_only)

    def _model(self, *, raw_only: bool) -> str:
        if self.values is None or "response" in self.fields or "x_calibrant" in self.head:
            return Row._model(self, raw_only=raw_only)
        return model_of(self.head)

    def _answer(self, name: str) -> tuple[Answer | None, Json]:
        if self.values is None or "response" in self.fields:
            return Row._answer(self, name)
        return self.layout.answer(self.values, self.choice), {}

    def _question(self, name: str) -> Question | None:
        return Row._question(self, name) if "abstain" in self.fields else self.layout.question

    def _decision(self) -> str:
        """A table spreads a decision over lines, which share its `id`."""
        return self._name()


def table_rows(table: Table, defaults: Defaults, rows_before: int) -> Iterator[Row]:
    """Rows are numbered apart from titles and empty lines, so that those cannot change a fit."""
    converter = _Converter(table, defaults, rows_before)
    for place, cells in table.lines():
        yield converter.row(place, cells)


class _Converter:
    def __init__(self, table: Table, defaults: Defaults, rows_before: int) -> None:
        self._origin = f"{table.name}, {table.unit}"
        self._defaults = defaults
        self._request = {"questions": defaults.questions, QUESTION_IDS: defaults.question_ids}
        self._number = rows_before
        self._columns = _columns_of(table, defaults)
        named = self._columns.named
        self._naming = [(column, named[column], read) for column, read in _NAMING_COLUMNS.items() if column in named]
        self._others = [(column, at) for column, at in named.items() if column not in _NAMING_COLUMNS]
        self._layouts: dict[str | None, Layout] = {}
        self._filled = FilledColumns(self._columns)
        may_mix_questions = "question" in named or ("noul" in named and self._columns.options)
        if may_mix_questions and not defaults.questions:
            self._filled.learn(cells for _, cells in table.lines())

    def row(self, place: int, cells: Sequence[Any]) -> Row:
        try:
            row = self._row(place, cells)
        except ValueError as error:
            raise Invalid.at((), f"{self._origin} {place}: {error}") from None
        row.check_naming()
        return row

    def _row(self, place: int, cells: Sequence[Any]) -> Row:
        fields: Json = {column: value for column, at, read in self._naming if (value := read(cells[at]))}
        given = {column: value for column, at in self._others if (value := present(cells[at])) is not None}
        if "state" in given:
            fields["state"] = _as_state(given["state"])
        if "model" in given and identifier(given["model"]):
            # As it is written: `1.0` is a model's name, and not the number 1.
            fields["model"] = str(given["model"]).strip()
        head: Json = {"model": fields.get("model") or self._defaults.model}
        if CALIBRATED in self._columns.named:
            head["x_calibrant"] = True
        if "label" not in given and self._says_nothing(given, cells):
            fields.update(questions={}, response=head | {"answers": {}})
            return Row(fields, self._origin, place, self._number)

        layout = self._layout(text(given.get("question")))
        questions = {layout.name: layout.asked}
        fields["questions"] = Listed(with_names(questions)) if layout.question.is_listed else questions
        if layout.question.id:
            fields[QUESTION_IDS] = {layout.name: layout.question.id}
        if "label" in self._columns.named:
            label = given.get("label")
            target = {"label": label, "random": given["random"]} if identifier(given.get("random")) else label
            fields["targets"] = {layout.name: target}
        choice = layout.spelt(text(given["choice"])) if "choice" in given else None
        self._number += 1
        return TableRow(fields, self._origin, place, self._number, layout, head, layout.values(cells), choice)

    def _says_nothing(self, given: Json, cells: Sequence[Any]) -> bool:
        """As a DataFrame's empty row, or a footer."""
        if "state" in given or "noul" in given:
            return False
        return all(present(cells[at]) is None for at in self._columns.options.values())

    def _layout(self, name: str | None) -> Layout:
        if name not in self._layouts:
            if self._defaults.questions:
                self._layouts[name] = worded_layout(name, self._request, self._columns)
            else:
                self._layouts[name] = unworded_layout(name, self._columns, self._filled.of(name), self._defaults.known)
        return self._layouts[name]


def _columns_of(table: Table, defaults: Defaults) -> Columns:
    try:
        if not known_positions(table.header):
            raise ValueError(HOW_TO_NAME)
        columns = read_columns(table.header)
        if not (columns.has_probabilities or defaults.questions):
            raise ValueError(f"{HOW_TO_NAME}; to have a model asked instead, give `fit` its --questions and --upstream")
    except ValueError as error:
        raise Invalid.at((), f"{table.name}: {error}") from None
    return columns


def _as_state(cell: Any) -> Any:
    """A frame's cell may hold anything."""
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return cell if type(cell) is str else loads(dumps(cell, default=str))
