"""What a table's columns mean, and how its cells are read."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson

from calibrant.rows.targets import MISSING
from calibrant.wire.delimited import column_key

# The library's flat records carry this column, so that calibrated answers are never taken for raw ones.
CALIBRATED = "calibrant_group"

_PLAIN_COLUMNS = ("label", "noul", "question", "state", "id", "item", "lang", "segment", "model", "choice", "random")
_MEANINGS = {name: name for name in (*_PLAIN_COLUMNS, CALIBRATED)} | {"text": "state", "language": "lang"}
_OPTION_COLUMN = re.compile(r"([pP])_(.+)", re.DOTALL)
# A tool that prettified the header may have turned each underscore into a space or a hyphen.
_PRETTIFIED_OPTION_COLUMN = re.compile(r"([pP])[ -](.+)", re.DOTALL)
_POINT_ZERO = (".0", ",0", ".00", ",00")
_WHOLE_NUMBER = re.compile(r"([0-9]+)[.,]0+")
# Rounded probabilities may miss a sum of 1: by half a percent an option, or by a tenth at one decimal.
_SLACK = 0.1
_SLACK_AN_OPTION = 0.005
# Single precision may leave a probability this far outside 0 to 1.
_FLOAT_NOISE = 1e-6

HOW_TO_NAME = "a table needs `label`, and either `p_<option>` for each option or `noul`"


class Columns(NamedTuple):
    """Positions in a header: of the columns with a meaning, and of each option's probability."""

    named: dict[str, int]
    options: dict[str, int]

    @property
    def has_probabilities(self) -> bool:
        return bool(self.options) or "noul" in self.named


def read_columns(header: Sequence[str]) -> Columns:
    """Raises ValueError if two columns mean the same."""
    columns = Columns({}, {})
    for at, (meaning, option) in enumerate(_meanings(header)):
        positions, key = (columns.named, meaning) if meaning else (columns.options, option)
        if key is None:
            continue
        if key in positions:
            twins = f"{header[positions[key]]!r} and {header[at]!r}"
            raise ValueError(f"the columns {twins} mean the same; rename or remove one")
        positions[key] = at
    return columns


def has_probabilities(header: Sequence[str]) -> bool:
    return any(option or meaning == "noul" for meaning, option in _meanings(header))


def known_positions(header: Sequence[str]) -> list[int]:
    """The columns that are read, or none if this cannot be a table's header."""
    meanings = _meanings(header)
    named = {meaning for meaning, _ in meanings}
    known = [at for at, (meaning, option) in enumerate(meanings) if meaning or option]
    has_options = any(option for _, option in meanings)
    is_header = "noul" in named or (len(known) > 1 and (has_options or "label" in named))
    return known if is_header else []


def _meanings(header: Sequence[str]) -> list[tuple[str | None, str | None]]:
    """For each column, its meaning, or else the option whose probability it holds, or neither."""
    names = [name.strip() for name in header]
    is_prettified = not any(map(_OPTION_COLUMN.fullmatch, names))
    pattern = _PRETTIFIED_OPTION_COLUMN if is_prettified else _OPTION_COLUMN
    meanings = []
    for name in names:
        option = None
        if match := pattern.fullmatch(name):
            prefix, option = match.groups()
            if is_prettified:
                option = re.sub(r"[ -]", "_", option)
            if prefix.isupper():
                # The header's case was changed, so the option's own cannot be known.
                option = option.lower()
        meanings.append((_MEANINGS.get(column_key(name)), option))
    return meanings


def present(cell: Any) -> Any:
    """The cell as one of Python's own values, or None for empty text and for a DataFrame's missing values."""
    if type(cell) is str:
        return cell or None
    if isinstance(cell, np.generic):
        cell = cell.item()
    is_nan = isinstance(cell, float) and math.isnan(cell)
    return None if is_nan or type(cell).__name__ == "NAType" else cell


def text(cell: Any) -> str | None:
    """For a name or an id. A column of whole numbers with a gap in it arrives as floats, or written so."""
    if type(cell) is str:
        stripped = cell.strip()
        if stripped.endswith(_POINT_ZERO) and (whole := _WHOLE_NUMBER.fullmatch(stripped)):
            return whole[1]
        return stripped or None
    value = present(cell)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return None if value is None else str(value)


def identifier(cell: Any) -> str | None:
    """For an id or a tag, where `NA` and the like mean that there is none."""
    written = text(cell)
    return None if written is None or written.casefold() in MISSING else written


def is_blank(cell: Any) -> bool:
    """For a probability."""
    return cell.strip().casefold() in MISSING if type(cell) is str else present(cell) is None


def probabilities(cells: Sequence[Any]) -> list[float] | None:
    """A blank is 0, and None stands for all blank. Raises ValueError."""
    try:
        values = _plain_numbers(cells)
        total = sum(values)
    except (ValueError, TypeError, OverflowError):
        total = math.nan
    if math.isnan(total):
        values = list(map(_number, cells))
        total = sum(values)
    if not total and all(map(is_blank, cells)):
        return None
    lowest = min(values)
    if lowest < 0 or max(values) > 1:
        values = list(map(_within_bounds, values))
    # A line with blanks or zeros may hold only its largest probabilities, but a full one has nothing left to add.
    if total > 1 + slack(values):
        raise ValueError(f"the probabilities sum to {total:.3g}; rename any p_ column that is no option")
    if total < 1 - slack(values) and lowest > 0 and len(values) > 1:
        raise ValueError(f"the probabilities sum to {total:.3g}; add the p_ column of each option that is missing")
    return values


def slack(values: list[float]) -> float:
    """How far rounding can take their sum from 1."""
    return _SLACK + _SLACK_AN_OPTION * len(values)


def _within_bounds(value: float) -> float:
    if not -_FLOAT_NOISE <= value <= 1 + _FLOAT_NOISE:
        raise ValueError(f"{value:.7g} is no probability; write each from 0 to 1, or as a percentage with its % sign")
    return min(max(value, 0.0), 1.0)


def _plain_numbers(cells: Sequence[Any]) -> list[float]:
    """The usual case, quickly: a JSON parser reads long decimals several times as fast as `float` does."""
    if not cells or type(cells[0]) is not str:
        return [float(cell or 0) for cell in cells]
    written = "|".join([cell or "0" for cell in cells])
    numbers: list[float] = orjson.loads("[" + written.replace(",", ".").replace("|", ",") + "]")
    if len(numbers) != len(cells) or "true" in written or "false" in written:
        raise ValueError("not one number a cell")
    return numbers


def _number(cell: Any) -> float:
    if is_blank(cell):
        return 0.0
    written = str(cell).replace(",", ".").strip()
    if "%" in written:
        written = written.strip("%").strip() + "e-2"
    try:
        return float(written)
    except ValueError:
        raise ValueError(f"{repr(cell)[:40]} is not a number; write a probability, or leave the cell empty") from None
