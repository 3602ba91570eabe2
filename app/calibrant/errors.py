"""The errors that users see. Each message names the cause and the remedy."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

Place = tuple[str | int, ...]


class CalibrantError(Exception):
    """An error with the HTTP status and the `error_type` under which it is reported."""

    status = 400
    error_type = "invalid_request_error"


class Problem(NamedTuple):
    """One thing wrong with an input, and where."""

    place: Place
    message: str

    def __str__(self) -> str:
        return f"{'.'.join(map(str, self.place))}: {self.message}" if self.place else self.message


class Invalid(CalibrantError):
    """Input that cannot be used."""

    status = 422

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__(problems)
        self.problems = problems

    @classmethod
    def at(cls, place: Place, message: str) -> "Invalid":
        return cls([Problem(place, message)])

    @classmethod
    @contextmanager
    def naming(cls, file: Path) -> Iterator[None]:
        """Put the file's name before each problem that is raised inside."""
        try:
            yield
        except Invalid as error:
            named = [(each.message if isinstance(next(iter(each.place), 0), int) else each) for each in error.problems]
            raise cls([Problem((), f"{file}: {each}") for each in named]) from None

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class Unauthorized(CalibrantError):
    status = 401
    error_type = "authentication_error"


class Forbidden(CalibrantError):
    status = 403
    error_type = "permission_error"


class NotFound(CalibrantError):
    status = 404
    error_type = "not_found_error"


class TooSlow(CalibrantError):
    status = 408
    error_type = "request_timeout"


class TooLarge(CalibrantError):
    status = 413
    error_type = "request_too_large"


class UnsupportedEncoding(CalibrantError):
    status = 415
    error_type = "unsupported_encoding"


class BadUpstream(CalibrantError):
    status = 502
    error_type = "upstream_error"


class Unavailable(CalibrantError):
    """Worth trying again shortly."""

    status = 503
    error_type = "unavailable_error"


class Overloaded(Unavailable):
    error_type = "overloaded_error"


class UpstreamTimeout(CalibrantError):
    status = 504
    error_type = "upstream_timeout"
