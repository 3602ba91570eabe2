"""Routes for probes and Prometheus. None of them touches the database."""

from typing import Literal

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel

from calibrant.web.context import Worker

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


@router.get("/readyz")
async def readyz(worker: Worker) -> Readiness:
    """Ready to serve decisions, which it is even while the database is down."""
    runtime = worker.runtime
    active = runtime.active.now.activation.calibration_id
    return Readiness(calibration=active, database="up" if runtime.database_up else "down")


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(worker: Worker) -> PlainTextResponse:
    """Prometheus's text format."""
    text = worker.runtime.metrics.scrape(worker.runtime)
    return PlainTextResponse(text, media_type="text/plain; version=0.0.4")
