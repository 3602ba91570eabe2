"""Rows from objects, each of which is a whole row or a line of a table."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple

from calibrant.errors import Invalid
from calibrant.rows.columns import has_probabilities, known_positions
from calibrant.rows.row import Defaults, Row
from calibrant.rows.tables import Table, table_rows
from calibrant.wire.listed import named_if_listed
from calibrant.wire.request import QUESTION_IDS

_IN_WHOLE_ROWS = frozenset(("questions", "targets", "response"))


class Records(NamedTuple):
    """`read` gives each object with its place. Only the lines of a table are read more than once."""

    name: str
    unit: str
    read: Callable[[], Iterator[tuple[int, Any]]]


def record_rows(records: Records, defaults: Defaults, rows_before: int) -> Iterator[Row]:
    """The first object decides what they all are."""
    objects = records.read()
    first = next(objects, None)
    if first is None:
        return iter(())
    if is_table_line(first[1]):
        return table_rows(_as_table(records), defaults, rows_before)
    return whole_rows(f"{records.name}, {records.unit}", chain([first], objects), defaults, rows_before)


def is_table_line(record: Any) -> bool:
    return isinstance(record, Mapping) and are_table_columns([str(key) for key in record])


def are_table_columns(names: list[str]) -> bool:
    """A helpdesk's table may well have a column `response`."""
    has_rows_fields = not _IN_WHOLE_ROWS.isdisjoint(name.strip().lower() for name in names)
    return bool(known_positions(names)) and (has_probabilities(names) or not has_rows_fields)


def whole_rows(origin: str, objects: Iterable[tuple[int, Any]], defaults: Defaults, rows_before: int) -> Iterator[Row]:
    """The objects must be plain JSON, and ours to change."""
    for place, fields in objects:
        row = Row(fields, origin, place, rows_before + place)
        if not isinstance(fields, dict):
            raise row.error("not a JSON object; each row is one whole object, and JSON Lines has one on each line")
        if defaults.questions and fields.get("questions") is None:
            fields["questions"] = defaults.questions
            if defaults.question_ids:
                fields.setdefault(QUESTION_IDS, dict(defaults.question_ids))
        row.fields = named_if_listed(fields)
        response = fields.get("response")
        if defaults.model and isinstance(response, dict) and not response.get("model"):
            response["model"] = defaults.model
        row.check_shape()
        yield row


def _as_table(records: Records) -> Table:
    """A record may leave out its blank cells, so the header is every key of any."""
    keys: dict[Any, Any] = {}
    for place, record in records.read():
        if not isinstance(record, Mapping):
            raise Invalid.at((), f"{records.name}, {records.unit} {place}: not an object of columns, as the first is")
        keys.update(record)
    every_key = list(keys)
    known = [every_key[at] for at in known_positions(list(map(str, every_key)))]

    def lines() -> Iterator[tuple[int, list[Any]]]:
        for place, record in records.read():
            yield place, list(map(record.get, known))

    return Table(records.name, records.unit, list(map(str, known)), lines)
