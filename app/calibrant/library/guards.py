"""Checks that come before the work, so that none of it is lost, and notices of what the work passed over."""

import warnings
from collections.abc import Iterable
from numbers import Real
from pathlib import Path

from calibrant.errors import Invalid, Notice

SAME_AS_FITTED = "give a table the same --questions and --model as the calibration was fitted with"


def check_output(out: Path, inputs: Iterable[Path]) -> None:
    if out.is_dir() or not out.parent.is_dir():
        raise Invalid.at((), f"cannot write {out}; name a file in a folder that exists")
    if out.exists() and any(out.samefile(each) for each in inputs):
        raise Invalid.at((), f"{out} is an input and would be overwritten; choose another name")


def check_between(name: str, value: object, low: float, high: float, *, high_allowed: bool = False) -> None:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    number = float(value) if isinstance(value, Real) and is_number else float("nan")
    if not (low < number < high or (high_allowed and number == high)):
        bound = "at most" if high_allowed else "below"
        raise Invalid.at((), f"{name} must be a number above {low:g} and {bound} {high:g}, not {value!r}")


def give_notice(messages: Iterable[str]) -> None:
    """To be called from a public function, so that each warning points at its caller's line."""
    for message in messages:
        warnings.warn(message, Notice, stacklevel=3)
