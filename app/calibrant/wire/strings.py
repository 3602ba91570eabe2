"""The strings in a JSON value."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

# A bound on the work that a huge value can cause.
_MOST_VALUES = 200
_EXHAUSTED = object()


def texts(
    state: Any,
    of_list: Callable[[list[Any]], Iterator[Any]] = iter,
    of_dict: Callable[[dict[str, Any]], Iterable[Any]] = dict.values,
) -> Iterator[str]:
    """The first strings among its values, in order. `of_list` and `of_dict` give the values of each."""
    pending = [iter((state,))]
    for _ in range(_MOST_VALUES):
        if not pending:
            return
        value = next(pending[-1], _EXHAUSTED)
        if value is _EXHAUSTED:
            pending.pop()
        elif isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            pending.append(iter(of_dict(value)))
        elif isinstance(value, list):
            pending.append(of_list(value))
