"""JSON that keeps every value: orjson, and the standard library for the rare text that orjson would alter."""

import json
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import orjson

Json: TypeAlias = dict[str, Any]

# With every digit read as 0, and all that may stand before a number as a colon.
_NUMBER_SHAPES = bytes.maketrans(b"123456789,[- \t\r\n", b"000000000:::::::")
# An integer needs at least 19 digits to overflow 64 bits.
_BEYOND_64_BITS = b":" + b"0" * 19


def loads(text: bytes) -> Any:
    """Parse JSON with long integers and lone surrogates intact. Raises ValueError."""
    if not _has_long_integer(text):
        try:
            return orjson.loads(text)
        except orjson.JSONDecodeError:
            pass
    try:
        return json.loads(text, parse_constant=_finite, parse_float=_finite)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def dumps(value: Any, *, sort: bool = False, default: Callable[[Any], object] | None = None) -> bytes:
    try:
        return orjson.dumps(value, default, option=orjson.OPT_SORT_KEYS if sort else None)
    except TypeError:
        return json.dumps(value, sort_keys=sort, default=default, separators=(",", ":")).encode()


def plain(text: str) -> str:
    """Text that any database, terminal or page can hold: NUL and lone surrogates are spelt as escapes."""
    if text.isascii() and "\0" not in text:
        return text
    return text.replace("\0", "\\x00").encode(errors="backslashreplace").decode()


def _has_long_integer(text: bytes) -> bool:
    shapes = text.translate(_NUMBER_SHAPES)
    return _BEYOND_64_BITS in shapes or shapes.startswith(b"0")


def _finite(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(f"{text[:20]} is not a finite number")
    return number
