"""Read a file of labels, in Calibrant's own columns or in a helpdesk's."""

from collections.abc import Iterator
from typing import NamedTuple

from calibrant.errors import Invalid
from calibrant.wire.delimited import column_key
from calibrant.wire.records import Record, read_records

_ARRAY = "labels"


class Columns(NamedTuple):
    """Where a helpdesk's own export has each field. `question` is the name of the one that all its rows are about."""

    question: str | None = None
    reference: str | None = None
    label: str | None = None
    source: str | None = None


OWN_COLUMNS = Columns()


def label_records(content: bytes, columns: Columns) -> Iterator[Record]:
    """Under Calibrant's names. A helpdesk's `Source` or `Loss` means something else, so only named columns are read."""
    if columns == OWN_COLUMNS:
        needed = ("decision_id", "reference"), ("question",), ("label",)
        return read_records(content, _ARRAY, needed, ("source", "loss", "dist"))

    keys = {"label": column_key(columns.label or "label")}
    if not columns.question:
        keys["question"] = "question"
    if columns.source:
        keys["source"] = column_key(columns.source)
    ids = {"reference": column_key(columns.reference or "reference")}
    if not columns.reference:
        ids["decision_id"] = "decision_id"
    if len({*keys.values(), *ids.values()}) < len(keys) + len(ids):
        raise Invalid.at(("query",), "one column is named for two fields; give each its own")
    records = read_records(content, _ARRAY, [ids.values(), *((key,) for key in keys.values())], ())
    return (_renamed(record, keys | ids, columns.question) for record in records)


def _renamed(record: Record, keys: dict[str, str], question: str | None) -> Record:
    fields = {field: record.fields[key] for field, key in keys.items() if key in record.fields}
    if question:
        fields["question"] = question
    return record._replace(fields=fields, keys=[field for field, key in keys.items() if key in record.keys])
