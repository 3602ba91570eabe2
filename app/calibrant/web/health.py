"""Routes for probes and Prometheus. None of them touches the database."""

from typing import Literal

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel

from calibrant.errors import Unavailable
from calibrant.web.context import Worker
from calibrant.web.schemas import Error

router = APIRouter(tags=["operations"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Readiness(Health):
    calibration: int | None
    database: Literal["up", "down"]


@router.get("/healthz")
async def healthz() -> Health:
    """The worker is alive."""
    return Health()


@router.get("/readyz", responses={503: {"model": Error, "description": "Draining before a stop"}})
async def readyz(request: Request, worker: Worker) -> Readiness:
    """Ready to serve decisions, which it is even while the database is down. 503 once it is draining."""
    # Only uvicorn says whether it is draining.
    server = getattr(request.state, "server", None)
    if server and server.lame_duck:
        raise Unavailable("this replica is stopping; send decisions to another")
    runtime = worker.runtime
    active = runtime.active.now.activation.calibration_id
    return Readiness(calibration=active, database="up" if runtime.database_up else "down")


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(worker: Worker) -> PlainTextResponse:
    """Prometheus's text format."""
    text = worker.runtime.metrics.scrape(worker.runtime)
    return PlainTextResponse(text, media_type="text/plain; version=0.0.4")
