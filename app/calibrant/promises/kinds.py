"""Every kind of promise. An answer gains their fields in this order."""

from typing import TypedDict

from calibrant.promises.coverage import Coverage
from calibrant.promises.error import ErrorBound
from calibrant.promises.promise import Promise

KINDS: dict[str, type[Promise]] = {kind.name: kind for kind in (Coverage, ErrorBound)}


class Levels(TypedDict, total=False):
    """The same kinds as keywords of the library."""

    coverage: float | None
    max_error: float | None
