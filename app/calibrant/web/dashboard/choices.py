"""What a reviewer may answer, and the key for each."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

from calibrant.wire.labelled import NO_VERDICT, NONE_OF_THESE, OUTSIDE, read_label, title_of
from calibrant.wire.questions import Question

_DIGITS = "123456789"
_NUMBER = re.compile(r"\d+")
_KEYS_BEYOND_OPTIONS = {OUTSIDE: "x", NO_VERDICT: "c"}


class Choice(NamedTuple):
    """`key` is blank where options are picked by typing."""

    option: int
    title: str
    description: Any
    key: str


def choices_for(question: Question) -> list[Choice]:
    keys = ["n", "y"] if question.titles == ("no", "yes") else _keys(question.titles)
    choices = [
        Choice(at, title, None if str(description).strip() == title else description, keys[at] if keys else "")
        for at, (title, description) in enumerate(zip(question.titles, question.descriptions, strict=True))
    ]
    beyond = [NO_VERDICT]
    # An option may have that name itself.
    with suppress(ValueError):
        if read_label(question, NONE_OF_THESE) == OUTSIDE:
            beyond.insert(0, OUTSIDE)
    return choices + [
        Choice(at, title_of(question, at), None, _KEYS_BEYOND_OPTIONS[at] if keys else "") for at in beyond
    ]


def _keys(titles: tuple[str, ...]) -> list[str]:
    """An option with a number in it has that for its key, or else no option has any."""
    numbers = [match[0] for title in titles if (match := _NUMBER.search(title))]
    if not numbers:
        return list(_DIGITS[: len(titles)]) if len(titles) <= len(_DIGITS) else []
    are_keys = len(set(numbers)) == len(titles) and all(
        number in f"0{_DIGITS}" and len(number) == 1 for number in numbers
    )
    return numbers if are_keys else []
