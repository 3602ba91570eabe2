"""Turn a table, which has one answer a line, into rows."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from calibrant.errors import Invalid
from calibrant.rows.columns import CALIBRATED, HOW_TO_NAME, Columns, known_positions, present, read_columns, text
from calibrant.rows.layouts import FilledColumns, Layout, unworded_layout, worded_layout
from calibrant.rows.row import Defaults, Row, TableLine
from calibrant.wire.jsontext import Json

_TEXT_FIELDS = ("id", "item", "lang", "segment", "model")


class Table(NamedTuple):
    """`lines` gives each line's place and its cells, anew at each call. An error calls a place a `unit`."""

    name: str
    unit: str
    header: Sequence[str]
    lines: Callable[[], Iterator[tuple[int, Sequence[Any]]]]


def table_rows(table: Table, defaults: Defaults, rows_before: int) -> Iterator[Row]:
    """Rows are numbered apart from titles and empty lines, so that those cannot change a fit."""
    converter = _Converter(table, _columns_of(table, defaults), defaults)
    origin = f"{table.name}, {table.unit}"
    number = rows_before
    for place, cells in table.lines():
        row = Row({}, origin, place, number)
        try:
            converter.fill(row, cells)
        except ValueError as error:
            raise row.error(str(error)) from None
        row.check_language()
        if row.fields["questions"]:
            number += 1
            row.number = number
        yield row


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


class _Converter:
    def __init__(self, table: Table, columns: Columns, defaults: Defaults) -> None:
        self._columns = columns
        self._defaults = defaults
        self._named = columns.named
        self._text_fields = [(name, columns.named[name]) for name in _TEXT_FIELDS if name in columns.named]
        self._layouts: dict[str | None, Layout] = {}
        self._filled = FilledColumns(columns)
        may_mix_questions = "question" in columns.named or ("noul" in columns.named and columns.options)
        if may_mix_questions and not defaults.questions:
            for _, cells in table.lines():
                self._filled.note(self._question_name(cells), cells)

    def fill(self, row: Row, cells: Sequence[Any]) -> None:
        """Raises ValueError."""
        fields = row.fields
        for name, at in self._text_fields:
            if value := text(cells[at]):
                fields[name] = value
        state = self._cell(cells, "state")
        if state is not None:
            fields["state"] = state
        model = fields.get("model", self._defaults.model)
        response: Json = {"model": model, "answers": {}}
        if CALIBRATED in self._named:
            response["x_calibrant"] = {}

        if self._says_nothing(cells):
            fields.update(questions={}, response=response)
            return
        layout = self._layout(self._question_name(cells))
        name = layout.name
        fields["questions"] = {name: layout.question.asked}
        if "label" in self._named:
            fields["targets"] = {name: self._target(cells)}
        answer = layout.answer(cells)
        if answer and (choice := text(self._cell(cells, "choice"))):
            answer["choice"] = choice
        if self._columns.has_probabilities:
            response["answers"][name] = answer or {"type": layout.question.type, "probabilities": {}}
            fields["response"] = response
        row.table_line = TableLine({name: layout.question}, answer is not None, bool(self._defaults.questions))

    def _cell(self, cells: Sequence[Any], column: str) -> Any:
        at = self._named.get(column)
        return None if at is None else present(cells[at])

    def _question_name(self, cells: Sequence[Any]) -> str | None:
        at = self._named.get("question")
        return None if at is None else text(cells[at])

    def _says_nothing(self, cells: Sequence[Any]) -> bool:
        """As a DataFrame's empty row, or a footer."""
        for column in ("label", "state", "noul"):
            if self._cell(cells, column) is not None:
                return False
        return all(present(cells[at]) is None for at in self._columns.options.values())

    def _target(self, cells: Sequence[Any]) -> Any:
        label = self._cell(cells, "label")
        random = self._cell(cells, "random")
        return label if random is None else {"label": label, "random": random}

    def _layout(self, name: str | None) -> Layout:
        if name not in self._layouts:
            if self._defaults.questions:
                self._layouts[name] = worded_layout(name, self._defaults.questions, self._columns)
            else:
                self._layouts[name] = unworded_layout(name, self._columns, self._filled.of(name))
        return self._layouts[name]
