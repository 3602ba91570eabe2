"""Routes that stop automation by hand, and list what is stopped."""

import time
from datetime import datetime
from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from calibrant.calibration.suspensions import Details, Suspension
from calibrant.errors import Forbidden, Invalid, NotFound
from calibrant.promises.kinds import topic_of
from calibrant.runtime import Runtime
from calibrant.store import suspensions
from calibrant.web.context import Body, Number, Service
from calibrant.web.openapi import body_of
from calibrant.web.options import read_options
from calibrant.web.schemas import SuspensionRequest
from calibrant.wire.jsontext import plain
from calibrant.wire.moments import written

router = APIRouter(tags=["calibrations"])

_MOST_GROUPS_NAMED = 50


class SuspensionView(BaseModel):
    id: int
    created_at: datetime
    origin: Literal["hand", "evidence"]
    group: str | None = Field(description="Null for all groups")
    promise: str | None = Field(description="The one that labels show to fail; null for one made by hand")
    reason: str


class Suspensions(BaseModel):
    suspensions: list[SuspensionView]


@router.post("/suspensions", status_code=201, openapi_extra=body_of(SuspensionRequest, {"group": "team:en"}))
def suspend(service: Service, body: Body) -> SuspensionView:
    """Stop automation in one group, or in all: at once on this worker, and within 2 s on all."""
    request = read_options(SuspensionRequest, body)
    return suspend_by_hand(service, request.group)


@router.get("/suspensions")
def list_suspensions(service: Service) -> Suspensions:
    """Those made by hand, and those by evidence against the active calibration's groups."""
    service.active.refresh()
    return Suspensions(suspensions=list(map(_view, service.active.now.suspensions)))


@router.delete("/suspensions/{id}", status_code=204, responses={403: {"description": "It was made by evidence"}})
def lift_suspension(service: Service, id: Number) -> Response:
    """Lift one that was made by hand. One made by evidence ends when the promise is earned again."""
    service.active.refresh()
    found = next((each for each in service.active.now.suspensions if each.id == id), None)
    if found is None:
        raise NotFound(f"there is no suspension {id}; GET /admin/suspensions lists them")
    if found.origin != "hand":
        raise Forbidden("labels show that this promise fails, so it cannot be lifted by hand; recalibrate")
    suspensions.lift(service.database, [id])
    service.active.refresh()
    return Response(status_code=204)


def suspend_by_hand(service: Runtime, name: str | None) -> SuspensionView:
    service.active.refresh()
    groups = service.active.now.calibrator.groups
    if name is not None and name not in groups:
        known = ", ".join(map(repr, list(groups)[:_MOST_GROUPS_NAMED])) or "none"
        cause = f"the active calibration has no group {plain(name[:100])!r} (it has {known}); leave it out to stop all"
        raise Invalid.at(("body", "group"), cause)
    details = Details() if name is None else Details(serves=sorted(groups[name].serves), segment=groups[name].segment)
    new = Suspension(
        id=0,
        created_at=time.time(),
        origin="hand",
        group=name,
        digest=None,
        promise=None,
        reason="an operator stopped automation",
        details=details,
    )
    standing = suspensions.add(service.database, new)
    service.active.refresh()
    return _view(standing)


def _view(suspension: Suspension) -> SuspensionView:
    topic = topic_of(suspension.promise or "")
    return SuspensionView(
        id=suspension.id,
        created_at=written(suspension.created_at),
        origin=suspension.origin,
        group=suspension.group,
        promise=topic.kind.name if topic else suspension.promise,
        reason=suspension.reason,
    )
