"""Rows from a file or standard input. What a file is, its first bytes say, and not its name."""

import gzip
import io
import json
import re
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, cast

from calibrant.errors import Invalid
from calibrant.rows.columns import HOW_TO_NAME, known_positions
from calibrant.rows.records import Records, record_rows
from calibrant.rows.row import Defaults, Row
from calibrant.rows.tables import Table, table_rows
from calibrant.wire.delimited import find_header, rows_below, table_encoding
from calibrant.wire.jsontext import loads
from calibrant.wire.sizes import nests_deeper

STANDARD_INPUT = Path("-")

_GZIP = b"\x1f\x8b"
_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_HEAD_BYTES = 1 << 20
_STARTS_AS_JSON = re.compile(r"\s*(?:\{|(?P<array>\[)\s*[{\]])")
_DEEPEST = 200
_PARQUET_BATCH = 4096


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def file_rows(path: Path, defaults: Defaults, rows_before: int) -> Iterator[Row]:
    name = name_of(path)
    try:
        with ExitStack() as stack:
            given = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
            yield from _rows(stack.enter_context(_rereadable(given)), name, defaults, rows_before, stack)
    except UnicodeError:
        raise Invalid.at((), f"{name} is not UTF-8 text; save it as UTF-8 (in Excel, CSV UTF-8)") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Invalid.at((), f"{name}: damaged gzip ({error}); compress it again") from None


@contextmanager
def _rereadable(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """Uncompressed, and able to start again: a pipe is first copied to a private file."""
    with ExitStack() as stack:
        if not file.seekable() or file.tell():
            copy = stack.enter_context(TemporaryFile())
            shutil.copyfileobj(file, copy)
            file = copy
        if _head(file).startswith(_GZIP):
            file = cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=file, mode="rb")))
        yield file


def _head(file: IO[bytes]) -> bytes:
    """The file's start, which ends on a whole character."""
    file.seek(0)
    head = file.read(_HEAD_BYTES)
    while not head[-1:].isascii() and len(head) < 2 * _HEAD_BYTES and (more := file.read(64)):
        head += more
    file.seek(0)
    return head


def _rows(file: IO[bytes], name: str, defaults: Defaults, rows_before: int, stack: ExitStack) -> Iterator[Row]:
    head = _head(file)
    if head.startswith(_WORKBOOKS):
        raise Invalid.at((), f"{name} is a workbook or an archive; save the sheet as CSV")
    if head.startswith(_PARQUET):
        return table_rows(_parquet(file, name), defaults, rows_before)
    unicode = json.detect_encoding(head)
    start = head.decode(unicode, errors="replace")
    if not start.strip():
        start = "{"
    if as_json := _STARTS_AS_JSON.match(start):
        text = stack.enter_context(io.TextIOWrapper(file, unicode))
        records = _json_array(text, name) if as_json["array"] else _json_lines(text, name)
        return record_rows(records, defaults, rows_before)
    text = stack.enter_context(io.TextIOWrapper(file, table_encoding(head, unicode)))
    return table_rows(_csv(text, name), defaults, rows_before)


def _json_lines(text: IO[str], name: str) -> Records:
    def read() -> Iterator[tuple[int, Any]]:
        text.seek(0)
        for number, line in enumerate(text, 1):
            if line.isspace():
                continue
            try:
                value = _parsed(line)
            except ValueError as error:
                remedy = "JSON Lines has one whole object on each line"
                raise Invalid.at((), f"{name}, line {number}: not valid JSON ({error}); {remedy}") from None
            yield number, value

    return Records(name, "line", read)


def _json_array(text: IO[str], name: str) -> Records:
    whole = text.read()
    try:
        values = _parsed(whole)
    except ValueError as error:
        raise Invalid.at((), f"{name}: not a valid JSON array ({error}); correct it") from None
    return Records(name, "row", lambda: enumerate(values, 1))


def _parsed(text: str) -> Any:
    content = text.encode()
    if nests_deeper(content, _DEEPEST):
        raise ValueError("it is nested too deeply")
    return loads(content)


def _csv(text: IO[str], name: str) -> Table:
    header = find_header(text, lambda names: len(known_positions(names)))
    if header is None:
        raise Invalid.at((), f"{name} is not JSON, and none of its first lines is a header; {HOW_TO_NAME}")

    def lines() -> Iterator[tuple[int, list[str]]]:
        text.seek(0)
        with Invalid.naming(name):
            yield from rows_below(header, text, spaced=header.spaced)

    return Table(name, "line", header.names, lines)


def _parquet(file: IO[bytes], name: str) -> Table:
    try:
        from pyarrow import ArrowException
        from pyarrow.parquet import ParquetFile
    except ImportError:
        remedy = "run `pip install '.[parquet]'` in a clone, or save it as CSV"
        raise Invalid.at((), f"{name} is Parquet, which needs the `parquet` extra; {remedy}") from None

    def damaged(error: Exception) -> Invalid:
        return Invalid.at((), f"{name}: damaged Parquet ({error}); write it again")

    try:
        parquet = ParquetFile(file)
    except (ArrowException, OSError) as error:
        raise damaged(error) from None
    names = parquet.schema_arrow.names
    header = [names[at] for at in known_positions(names)]

    def cells() -> Iterator[tuple[Any, ...]]:
        try:
            for batch in parquet.iter_batches(_PARQUET_BATCH, columns=header, use_threads=False):
                yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)
        except (ArrowException, OSError) as error:
            raise damaged(error) from None

    return Table(name, "row", header, lambda: enumerate(cells(), 1))
