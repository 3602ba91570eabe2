"""The errors that users see. Each message names the cause and the remedy."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pydantic import ValidationError

MOST_PROBLEMS = 20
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

    def within(self, file: Path | str) -> "Problem":
        # A place that is a row's number already stands in the message.
        is_numbered = bool(self.place) and isinstance(self.place[0], int)
        return Problem((), f"{file}: {self.message if is_numbered else self}")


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
    def in_body(cls, error: "ValidationError") -> "Invalid":
        return cls([Problem(("body", *each["loc"]), each["msg"]) for each in error.errors()[:MOST_PROBLEMS]])

    @classmethod
    @contextmanager
    def naming(cls, file: Path | str) -> Iterator[None]:
        """Put the file's name before each problem that is raised inside."""
        try:
            yield
        except Invalid as error:
            raise cls([problem.within(file) for problem in error.problems]) from None

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class Notice(UserWarning):
    """Something that the library left out or did otherwise than asked. The commands print these."""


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


class Crashed(CalibrantError):
    """A fault of our own, in work that ran in another process."""

    status = 500
    error_type = "internal_error"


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
