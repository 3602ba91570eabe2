"""What routes depend on: the worker's parts, the guards, and bodies read only after those have passed."""

from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, NamedTuple
from urllib.parse import parse_qsl

from fastapi import Depends, Path, Request
from fastapi.security import HTTPBearer
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.types import Message

from calibrant.errors import Invalid, Unavailable
from calibrant.runtime import Runtime
from calibrant.web.auth import Guard
from calibrant.web.body import Admission, InFlight
from calibrant.web.cache import Measurements

# One out of its form, and one on its way to another process.
_COPIES_OF_UPLOAD = 2
_LONGEST_FORM = 64 * 1024
# The most that an integer column holds in PostgreSQL.
_LARGEST_ID = 2**31 - 1


@dataclass(frozen=True)
class Parts:
    runtime: Runtime
    guard: Guard
    in_flight: InFlight
    background: Measurements


async def _parts(request: Request) -> Parts:
    parts: Parts = request.app.state.parts
    return parts


Worker = Annotated[Parts, Depends(_parts)]
_Bearer = Annotated[object, Depends(HTTPBearer(auto_error=False, description="The admin token"))]
Number = Annotated[int, Path(ge=1, le=_LARGEST_ID)]


def with_database(worker: Parts) -> Runtime:
    """Refuse at once, where a hung database would hold the request."""
    if not worker.runtime.database_up:
        raise Unavailable("the database is not answering; decisions go on, so retry this when it is back")
    return worker.runtime


async def _service(worker: Worker) -> Runtime:
    return with_database(worker)


Service = Annotated[Runtime, Depends(_service)]


async def admin_only(request: Request, worker: Worker, _: _Bearer) -> None:
    worker.guard.check_admin(request.headers)


async def labellers_only(request: Request, worker: Worker, _: _Bearer) -> None:
    worker.guard.check_labeller(request.headers)


async def _body(request: Request, worker: Worker) -> AsyncIterator[bytes]:
    with Admission(worker.in_flight) as admission:
        body = await admission.read(request.receive, request.headers, "max_upload_bytes")
        admission.hold_working_room(_COPIES_OF_UPLOAD * len(body))
        yield body


Body = Annotated[bytes, Depends(_body)]


async def _small_form(request: Request, worker: Worker) -> dict[str, str]:
    with Admission(worker.in_flight) as admission:
        body = await admission.read(request.receive, request.headers, "max_request_bytes")
    return dict(parse_qsl(body[:_LONGEST_FORM].decode(errors="replace")))


SmallForm = Annotated[dict[str, str], Depends(_small_form)]


class File(NamedTuple):
    content: bytes
    name: str | None = None


async def _upload(request: Request, body: Body) -> File:
    """A file sent as the body, whatever the content type says, or as the one part of a form."""
    content_type = request.headers.get("content-type", "").lower()
    is_form = content_type.startswith("multipart/") and body.startswith(b"--")
    if not is_form:
        return File(body)

    async def replay() -> Message:
        return {"type": "http.request", "body": body}

    with suppress(HTTPException, ValueError):
        async with Request(request.scope, replay).form(max_files=1, max_fields=1, max_part_size=len(body)) as form:
            parts = form.multi_items()
            if len(parts) == 1:
                _, part = parts[0]
                if isinstance(part, UploadFile):
                    return File(await part.read(), part.filename)
                return File(part.encode(errors="replace"))
    raise Invalid.at(("body",), "a form must hold one file and nothing else; put options in the query string")


Upload = Annotated[File, Depends(_upload)]
