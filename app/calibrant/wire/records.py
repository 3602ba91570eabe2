"""Flat records from a JSON array, JSON Lines, or CSV as a helpdesk or a spreadsheet saves it."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from calibrant.errors import Invalid
from calibrant.wire.jsontext import Json, loads, nests_deeper

_SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 30
_DEEPEST = 32
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")


class Record(NamedTuple):
    """`row` is a line of the file, or a place in the array, from 1. Keys are in lower case with underscores."""

    row: int
    fields: Json
    decimal_comma: bool = False

    def number(self, key: str) -> Any:
        """The field, read as a number if it is text that spells one. Raises ValueError if it could be two."""
        if not isinstance(text := self.fields.get(key), str):
            return text
        if (grouped := _THOUSANDS.fullmatch(text)) and (grouped[1] == "," or self.decimal_comma):
            raise ValueError(f"{key} {text} could be thousands or a fraction; write it without grouping or add a 0")
        try:
            return float(text.replace(",", "."))
        except ValueError:
            return text


def read_records(
    content: bytes, array: str, needed: Sequence[Collection[str]], optional: Collection[str]
) -> Iterator[Record]:
    """A CSV header must have one of each group of `needed` columns. JSON may keep its records under the key `array`."""
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Invalid.at((), f"line {line} is not UTF-8; save the file as UTF-8 (in Excel, CSV UTF-8)") from None
    if re.match(r'\s*(\{\s*["}]|\[\s*[{\]])', text):
        return _from_json(text.encode(), array)
    return _from_csv(text, needed, {*optional, *(name for group in needed for name in group)})


@lru_cache(maxsize=256)
def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", re.sub(r"(?<=[a-z])(?=I[dD]$)", "_", name.strip())).lower()


def _from_json(text: bytes, array: str) -> Iterator[Record]:
    if nests_deeper(text, _DEEPEST):
        raise Invalid.at((), f"the JSON is nested past {_DEEPEST} levels; send flat records")
    lines = text.strip().splitlines()
    values: Iterator[tuple[int, Any]]
    if len(lines) > 1 and lines[0].startswith(b"{") and lines[0].rstrip().endswith(b"}"):
        values = ((row, _parsed(line, (row,))) for row, line in enumerate(text.splitlines(), 1) if line.strip())
    else:
        whole = _parsed(text, ())
        if isinstance(whole, dict):
            whole = next((value for key, value in whole.items() if _key(key) == array), [whole])
        if not isinstance(whole, list):
            raise Invalid.at((array,), "must be an array of records")
        values = enumerate(whole, 1)
    for row, value in values:
        if not isinstance(value, dict):
            raise Invalid.at((row,), f"row {row} must be a JSON object")
        yield Record(row, {_key(key): each for key, each in value.items() if each is not None and each != ""})


def _parsed(text: bytes, place: tuple[int, ...]) -> Any:
    try:
        return loads(text)
    except ValueError as error:
        what = f"row {place[0]}" if place else "the file"
        raise Invalid.at(place, f"{what} is not valid JSON ({error}); correct it and send it again") from None


def _from_csv(text: str, needed: Sequence[Collection[str]], known: set[str]) -> Iterator[Record]:
    separator, skipped, header = _find_header(text, needed)
    if repeated := [name for name in known if header.count(name) > 1]:
        raise Invalid.at((), f"the column `{repeated[0]}` stands twice; rename or remove one")
    columns = [(at, name) for at, name in enumerate(header) if name in known]
    lines = islice(io.StringIO(text, newline=""), skipped + 1, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    # Extra columns may hold a whole ticket.
    csv.field_size_limit(1 << 30)
    try:
        for cells in reader:
            row = skipped + 1 + reader.line_num
            if any(cell.strip() for cell in cells[len(header) :]):
                raise Invalid.at((row,), f"row {row} has more cells than the header; quote any that hold {separator!r}")
            fields = {name: value for at, name in columns if at < len(cells) and (value := cells[at].strip())}
            # Exports that were joined together repeat their header.
            if fields and any(value.lower().replace(" ", "_") != name for name, value in fields.items()):
                yield Record(row, fields, separator == ";")
    except csv.Error as error:
        row = skipped + 1 + reader.line_num
        raise Invalid.at((row,), f"row {row} is not valid CSV ({error}); check its quotes") from None


def _find_header(text: str, needed: Sequence[Collection[str]]) -> tuple[str, int, list[str]]:
    """The separator under which a line names the needed columns, the lines above it, and its names."""
    for skipped, line in enumerate(islice(io.StringIO(text[:200_000], newline=""), _MOST_TITLE_ROWS)):
        for separator in _SEPARATORS:
            header = [
                _key(cell[:100])
                for cell in next(csv.reader([line[:50_000]], delimiter=separator, skipinitialspace=True), [])
            ]
            if all(any(name in header for name in group) for group in needed):
                return separator, skipped, header
    wanted = ", ".join(" or ".join(f"`{name}`" for name in group) for group in needed)
    raise Invalid.at((), f"found no JSON records and no CSV header; name the columns {wanted} in the first rows")
