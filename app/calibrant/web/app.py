"""Assemble the web application."""

from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from calibrant.errors import CalibrantError, Invalid, NotFound, Problem
from calibrant.runtime import Runtime
from calibrant.settings import Settings, load
from calibrant.web import calibrations, decisions, feedback, health, suspensions
from calibrant.web.auth import Guard
from calibrant.web.body import InFlight
from calibrant.web.cache import Measurements
from calibrant.web.context import Parts, admin_only, labellers_only
from calibrant.web.dashboard import routes as dashboard
from calibrant.web.dashboard.frame import error_page
from calibrant.web.errors import reply_for
from calibrant.web.front import Front
from calibrant.web.openapi import describe
from calibrant.web.startup import prepare


def create_app(settings: Settings | None = None) -> ASGIApp:
    """The whole service, for any ASGI server. Without `settings`, they come from the environment."""
    settings = settings or load(Settings)
    prepare(settings)
    return create_worker(settings)


def create_worker(settings: Settings) -> ASGIApp:
    """As `create_app`, once what workers share has been prepared."""
    parts = Parts(Runtime(settings), Guard(settings), InFlight(settings), Measurements())
    api = create_api()
    api.state.parts = parts
    return Front(parts.runtime, parts.guard, parts.in_flight, api)


def create_api() -> FastAPI:
    """Every route but the proxied ones. It serves once `state.parts` is set."""
    api = FastAPIOffline(
        title="Calibrant",
        version=version("calibrant"),
        summary="Calibrated probabilities and conformal sets in front of a decision model",
        redoc_url=None,
        lifespan=lambda api: api.state.parts.runtime.running(),
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={"validatorUrl": None},
    )
    for router in (calibrations.router, suspensions.router, decisions.router, feedback.report_router):
        api.include_router(router, prefix="/admin", dependencies=[Depends(admin_only)])
    api.include_router(feedback.labels_router, dependencies=[Depends(labellers_only)])
    api.include_router(health.router)
    api.include_router(dashboard.router, include_in_schema=False)
    api.mount("/ui/static", StaticFiles(directory=Path(__file__).parent / "dashboard" / "static"))
    for kind in (CalibrantError, RequestValidationError, HTTPException):
        api.add_exception_handler(kind, _handle)
    api.openapi = cache(partial(describe, api))  # type: ignore[method-assign]
    return api


async def _handle(request: Request, raised: Exception) -> Response:
    error = raised
    extra = {}
    if isinstance(raised, RequestValidationError):
        error = Invalid([Problem(each["loc"], each["msg"].removeprefix("Value error, ")) for each in raised.errors()])
    elif isinstance(raised, HTTPException):
        error_class = NotFound if raised.status_code == 404 else CalibrantError
        error = error_class(f"{raised.detail}; /docs lists the routes")
        error.status = raised.status_code
        extra = dict(raised.headers or {})
    assert isinstance(error, CalibrantError)
    if request.scope["path"].startswith("/ui"):
        return error_page(request, error)
    status, headers, body = reply_for(error, request.scope["path"])
    return Response(body, status, dict(headers) | extra)
