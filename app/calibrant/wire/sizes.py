"""How deep and how large some JSON is, found without building any value."""

import numpy as np
from numpy.typing import NDArray

_NOT_BRACKETS = bytes(set(range(256)) - set(b'"[]{}'))
_NOT_VALUE_STARTS = bytes(set(range(256)) - set(b'"[{,'))
# About what Python takes for an empty list or object, and its place in another.
_BYTES_A_VALUE = 100
# One character beyond Latin-1 makes Python store a whole text in up to four bytes a character.
_WIDEST_CHARACTER = 4
_MARKS_AT_ONCE = 1 << 20


def nests_deeper(text: bytes, limit: int) -> bool:
    openings = text.count(b"{") + text.count(b"[")
    # An object that follows another in a list is no deeper.
    if openings <= limit or openings - text.count(b"},{") - text.count(b"}, {") <= limit:
        return False
    # Bit 1 is set in both opening brackets and in neither closing one, so this is 1 or -1.
    depth_changes = (_outside_strings(text, _NOT_BRACKETS) & 2).view(np.int8) - 1
    depth = 0
    for start in range(0, len(depth_changes), _MARKS_AT_ONCE):
        depths = depth + np.cumsum(depth_changes[start : start + _MARKS_AT_ONCE], dtype=np.int32)
        if depths.max() > limit:
            return True
        depth = int(depths[-1])
    return depth > limit


def has_more_values(text: bytes, limit: int) -> bool:
    if len(text) <= limit or _values_at_most(text) <= limit:
        return False
    return len(_outside_strings(text, _NOT_VALUE_STARTS)) > limit


def parsed_size(text: bytes) -> int:
    """About the most bytes that it takes once it is parsed."""
    is_narrow = text.isascii() and b"\\u" not in text
    return _values_at_most(text) * _BYTES_A_VALUE + len(text) * (1 if is_narrow else _WIDEST_CHARACTER)


def _values_at_most(text: bytes) -> int:
    """Each value but the outermost follows an opening bracket or a comma."""
    return text.count(b",") + text.count(b"{") + text.count(b"[")


def _outside_strings(text: bytes, ignored: bytes) -> NDArray[np.uint8]:
    # Without escaped backslashes and quotes, every quote that is left opens or closes a string.
    structure = text.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, ignored)
    marks = np.frombuffer(structure, np.uint8)
    is_quote = marks == ord('"')
    # Those that are no quote, and follow an even number of quotes.
    is_outside: NDArray[np.bool_] = ~(np.logical_xor.accumulate(is_quote) | is_quote)
    return marks[is_outside]
