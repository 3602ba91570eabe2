"""Rows from what a Python program holds: a DataFrame, or any iterable of rows or of a table's records."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from calibrant.errors import Invalid
from calibrant.rows.columns import known_positions
from calibrant.rows.records import Records, are_table_columns, is_table_line, record_rows, whole_rows
from calibrant.rows.row import Defaults, Row
from calibrant.rows.tables import Table, table_rows
from calibrant.wire.jsontext import dumps, loads

_NAME = "the rows"
_FRAME_NAME = "the DataFrame"
# A frame's cells become Python objects this many rows at a time.
_SLICE = 4096


def is_frame(given: Any) -> bool:
    """Whether it is a pandas or Polars DataFrame or an Arrow table. None of these is imported to find out."""
    return hasattr(given, "columns") and hasattr(given, "shape")


def frame_rows(frame: Any, defaults: Defaults, rows_before: int) -> Iterator[Row]:
    names = _names(frame)
    index_names = getattr(frame.index, "names", ()) if _is_pandas(frame) else ()
    if any(name is not None and name not in names for name in index_names):
        frame = frame.reset_index(allow_duplicates=True)
        names = _names(frame)
    if not are_table_columns(names) and ("targets" in names or "questions" in names):
        whole = (dict(zip(names, cells, strict=True)) for cells in _cells(frame, range(len(names))))
        return object_rows(whole, defaults, rows_before)
    known = known_positions(names)
    table = Table(_FRAME_NAME, "row", [names[at] for at in known], lambda: enumerate(_cells(frame, known), 1))
    return table_rows(table, defaults, rows_before)


def object_rows(objects: Iterable[Any], defaults: Defaults, rows_before: int) -> Iterator[Row]:
    """Whole rows are copied one at a time, and a table's records are held, since they are read twice."""
    remaining = iter(objects)
    first = next(remaining, None)
    if first is None:
        return iter(())
    everything = chain([first], remaining)
    if is_table_line(first):
        held = list(everything)
        return record_rows(Records(_NAME, "row", lambda: enumerate(held, 1)), defaults, rows_before)
    copies = ((place, as_json(row, f"row {place}")) for place, row in enumerate(everything, 1))
    return whole_rows(f"{_NAME}, row", copies, defaults, rows_before)


def as_json(value: Any, what: str) -> Any:
    """A copy in JSON's own types, so that the caller's object is never changed."""
    try:
        return loads(dumps(value, default=_json_type))
    except (TypeError, ValueError, RecursionError) as error:
        raise Invalid.at((), f"{what} is not JSON ({error}); use only dicts, lists, text and numbers") from None


def _json_type(value: Any) -> Any:
    """For NumPy's numbers and arrays, the SDK's models, other mappings, and dates."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_unset=True)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "isoformat"):
        return value.isoformat()
    raise TypeError(f"it holds a {type(value).__name__}")


def _is_pandas(frame: Any) -> bool:
    return hasattr(frame, "iloc")


def _names(frame: Any) -> list[str]:
    return list(map(str, frame.column_names if hasattr(frame, "column_names") else frame.columns))


def _cells(frame: Any, positions: Iterable[int]) -> Iterator[tuple[Any, ...]]:
    for start in range(0, len(frame), _SLICE):
        columns = [_column(frame, at, slice(start, start + _SLICE)) for at in positions]
        yield from zip(*columns, strict=True)


def _column(frame: Any, at: int, rows: slice) -> Any:
    """As a list, with None for what is missing."""
    if _is_pandas(frame):
        column = frame.iloc[rows, at]
        return column.astype(object).where(column.notna(), None).tolist()
    if hasattr(frame, "column_names"):
        return frame.column(at)[rows].to_pylist()
    return frame.to_series(at)[rows].to_list()
