"""Flat records from a JSON array, JSON Lines, or CSV as a helpdesk or a spreadsheet saves it."""

import io
import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from calibrant.errors import Invalid
from calibrant.wire.delimited import column_key, find_header, rows_below, table_encoding, widest_header
from calibrant.wire.jsontext import Json, loads
from calibrant.wire.sizes import nests_deeper

_DEEPEST = 32
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
# Groups of three, and then either a fraction after another mark or more groups: only one reading is possible.
_GROUPED = re.compile(r"[1-9]\d{0,2}(?P<mark>[.,\s'])\d{3}(?:(?P=mark)\d{3})*(?:(?!(?P=mark))[.,]\d+)?")
_STARTS_AS_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')
_STARTS_AS_JSON_LINES = re.compile(rb"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\S")


class Record(NamedTuple):
    """`row` is a line of the file, or a place in the array, from 1. Keys are in lower case with underscores.

    `fields` has those that are filled, and `keys` all that it has.
    """

    row: int
    fields: Json
    keys: Collection[str] = ()
    decimal_comma: bool = False

    def number(self, key: str) -> Any:
        """The field, read as a number if it is text that spells one. Raises ValueError if it could be two."""
        text = self.fields.get(key)
        if not isinstance(text, str):
            return text
        if doubtful := _THOUSANDS.fullmatch(text):
            if doubtful[1] == "," or self.decimal_comma:
                raise ValueError(f"{key} {text} could be thousands or a fraction; write it without grouping or add a 0")
        elif grouped := _GROUPED.fullmatch(text):
            text = text.replace(grouped["mark"], "")
        try:
            return float(text.replace(",", "."))
        except ValueError:
            return text


def read_records(
    content: bytes, array: str, needed: Sequence[Collection[str]], optional: Collection[str]
) -> Iterator[Record]:
    """A CSV header must have one of each group of `needed` columns. JSON may keep its records under the key `array`."""
    text, lines = _decoded(content)
    return _from_json(text.encode(), array) if _STARTS_AS_JSON.match(text) else _from_csv(lines, needed, optional)


def column_names(content: bytes, array: str) -> list[str]:
    """For a person to choose among: the first record's keys, or the first of the widest lines at the top."""
    text, lines = _decoded(content)
    if _STARTS_AS_JSON.match(text):
        return next((list(record.keys) for record in _from_json(text.encode(), array)), [])
    header = widest_header(lines)
    return [name.strip() for name in header.names if name.strip()] if header else []


def _decoded(content: bytes) -> tuple[str, io.TextIOWrapper]:
    """Whole, and line by line."""
    try:
        encoding = table_encoding(content, json.detect_encoding(content))
        return content.decode(encoding), io.TextIOWrapper(io.BytesIO(content), encoding, newline="")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Invalid.at((), f"line {line} is not UTF-8; save the file as UTF-8 (in Excel, CSV UTF-8)") from None


def _from_json(text: bytes, array: str) -> Iterator[Record]:
    if nests_deeper(text, _DEEPEST):
        raise Invalid.at((), f"the JSON is nested past {_DEEPEST} levels; send flat records")
    values: Iterator[tuple[int, Any]]
    if _STARTS_AS_JSON_LINES.match(text):
        values = ((row, _parsed(line, (row,))) for row, line in enumerate(text.splitlines(), 1) if line.strip())
    else:
        whole = _parsed(text, ())
        if isinstance(whole, dict):
            whole = next((value for key, value in whole.items() if column_key(key) == array), [whole])
        if not isinstance(whole, list):
            raise Invalid.at((array,), "must be an array of records")
        values = enumerate(whole, 1)
    for row, value in values:
        if not isinstance(value, dict):
            raise Invalid.at((row,), f"row {row} must be a JSON object")
        given = {column_key(key): each for key, each in value.items()}
        yield Record(row, {key: each for key, each in given.items() if each is not None and each != ""}, given)


def _parsed(text: bytes, place: tuple[int, ...]) -> Any:
    try:
        return loads(text)
    except ValueError as error:
        what = f"row {place[0]}" if place else "the file"
        raise Invalid.at(place, f"{what} is not valid JSON ({error}); correct it and send it again") from None


def _from_csv(
    lines: io.TextIOWrapper, needed: Sequence[Collection[str]], optional: Collection[str]
) -> Iterator[Record]:
    def has_needed(names: list[str]) -> bool:
        keys = set(map(column_key, names))
        return all(keys.intersection(group) for group in needed)

    header = find_header(lines, has_needed)
    if header is None:
        wanted = ", ".join(" or ".join(f"`{name}`" for name in group) for group in needed)
        raise Invalid.at((), f"found no JSON records and no CSV header; name the columns {wanted} in the first rows")
    keys = [column_key(name) for name in header.names]
    known = set(optional).union(*needed)
    if repeated := [key for key in known if keys.count(key) > 1]:
        raise Invalid.at((), f"the column `{repeated[0]}` stands twice; rename or remove one")
    columns = [(at, key) for at, key in enumerate(keys) if key in known]
    lines.seek(0)
    for line, cells in rows_below(header, lines, spaced=True):
        if fields := {key: value for at, key in columns if (value := cells[at].strip())}:
            yield Record(line, fields, keys, decimal_comma=header.separator == ";")
