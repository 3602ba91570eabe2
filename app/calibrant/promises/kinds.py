"""Every kind of promise. An answer gains their fields in this order."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import TypedDict

from calibrant.promises.coverage import Coverage
from calibrant.promises.error import ErrorBound
from calibrant.promises.promise import Promise, Topic
from calibrant.promises.recall import Recall

KINDS: dict[str, type[Promise]] = {kind.name: kind for kind in (Coverage, ErrorBound, Recall)}


class Levels(TypedDict, total=False):
    """The same kinds as keywords of the library."""

    coverage: float | Mapping[str, float | None] | None
    max_error: float | Mapping[str, float | None] | None
    recall: Mapping[str, Mapping[str, float | None] | None] | None


def every_topic(options: Iterable[int] = ()) -> list[Topic]:
    """Each kind, and those that are about an option once for each of these."""
    positions = list(options)
    return [Topic(kind, at) for kind in KINDS.values() for at in (positions if kind.is_about_option else [None])]


@lru_cache(maxsize=1024)
def topic_of(key: str) -> Topic | None:
    """None for one that only a later release knows."""
    name, _, option = key.partition(":")
    kind = KINDS.get(name)
    if kind is None or kind.is_about_option != option.isdecimal():
        return None
    return Topic(kind, int(option) if kind.is_about_option else None)
