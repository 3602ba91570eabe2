"""CSV as a helpdesk or a spreadsheet saves it: any separator, with titles above the header and empty rows below."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from calibrant.errors import Invalid

_SEPARATORS = ",;\t|"
# What Excel saves plain "CSV" in, in Western Europe and the Americas.
_EXCELS_ENCODING = "windows-1252"
_MOST_TITLE_ROWS = 30
_LONGEST_HEADER = 200_000
_LONGEST_NAME = 100
# A cell may hold a whole ticket.
_LONGEST_CELL = 1 << 30


class Header(NamedTuple):
    """`line` counts from 1. In a `spaced` file, a space follows each separator."""

    names: list[str]
    line: int
    separator: str
    spaced: bool


def column_key(name: str) -> str:
    """In lower case with underscores: `Decision ID` and `decisionId` are `decision_id`."""
    return _column_key(name[:_LONGEST_NAME])


@lru_cache(maxsize=256)
def _column_key(name: str) -> str:
    id_apart = re.sub(r"(?<=[a-z])(?=I[dD]$)", "_", name.strip())
    return re.sub(r"[\s_-]+", "_", id_apart).lower()


def table_encoding(head: bytes, unicode: str) -> str:
    """The first that decodes the head. A statistical detector would take some good UTF-8 for something else."""
    if head.isascii():
        # There is nothing to choose by, and the library takes a tenth of a second to load.
        return unicode
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(head, [unicode, _EXCELS_ENCODING]).original_encoding or unicode


def find_header(lines: Iterable[str], known_columns: Callable[[list[str]], int]) -> Header | None:
    """The first line with columns that the caller knows, under the separator that shows the most of them."""
    csv.field_size_limit(_LONGEST_CELL)
    for number, line in enumerate(islice(lines, _MOST_TITLE_ROWS), 1):
        readings = [_as_header(line[:_LONGEST_HEADER], number, separator) for separator in _SEPARATORS]
        best = max(readings, key=lambda header: known_columns(header.names))
        if known_columns(best.names):
            return best
    return None


def widest_header(lines: Iterable[str]) -> Header | None:
    """For a table whose columns the caller does not know. A title has fewer cells than most lines below it."""

    def filled(header: Header) -> int:
        return sum(bool(name.strip()) for name in header.names)

    csv.field_size_limit(_LONGEST_CELL)
    top = [line[:_LONGEST_HEADER] for line in islice(lines, _MOST_TITLE_ROWS)]
    readings = [_as_header(line, number, each) for number, line in enumerate(top, 1) for each in _SEPARATORS]
    shapes = Counter((each.separator, len(each.names)) for each in readings if filled(each) > 1)
    usual = max(shapes, key=lambda shape: (shapes[shape], shape[1]), default=None)
    if usual is None:
        return None
    separator, _ = usual
    fullest = max(filled(each) for each in readings if (each.separator, len(each.names)) == usual)
    # A header may leave a column unnamed, as pandas does its index.
    return next(each for each in readings if each.separator == separator and filled(each) >= max(fullest - 1, 2))


def rows_below(header: Header, lines: Iterable[str], *, spaced: bool) -> Iterator[tuple[int, list[str]]]:
    """Given all lines again, each row's last line and its cells, as many as the header has.

    With `spaced`, the spaces after a separator belong to no cell.
    """
    width = len(header.names)
    keys = _keys(header.names)
    # One cell is enough to tell nearly every row from an empty one and from the header.
    telling = next(at for at, key in enumerate(keys) if key)
    first_name = header.names[telling].strip().casefold()
    below = islice(lines, header.line, None)
    reader = csv.reader(below, delimiter=header.separator, skipinitialspace=spaced, strict=True)
    try:
        for cells in reader:
            line = header.line + reader.line_num
            if len(cells) != width:
                cells = _fitted(cells, header, line)
            first = cells[telling].strip()
            if not first and not "".join(cells).strip():
                continue
            # Exports that were joined together repeat their header.
            if first.lstrip("\ufeff").casefold() == first_name and _keys(cells) == keys:
                continue
            yield line, cells
    except csv.Error as error:
        line = header.line + reader.line_num
        raise Invalid.at((line,), f"row {line} is not valid CSV ({error}); check its quotes") from None


def _keys(cells: list[str]) -> list[str]:
    return [column_key(cell.lstrip("\ufeff")) for cell in cells]


def _as_header(line: str, number: int, separator: str) -> Header:
    names = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return Header(names, number, separator, spaced=f"{separator} " in line)


def _fitted(cells: list[str], header: Header, line: int) -> list[str]:
    width = len(header.names)
    if any(cell.strip() for cell in cells[width:]):
        remedy = f"quote any that hold {header.separator!r}"
        raise Invalid.at((line,), f"row {line} has more cells than the header; {remedy}")
    return cells[:width] + [""] * (width - len(cells))
