"""Signing in and out, and the frame that every page is drawn in."""

from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from calibrant.errors import CalibrantError, Unauthorized
from calibrant.reports.html import environment
from calibrant.web.auth import SESSION_SECONDS, bearer, check_same_origin, new_session
from calibrant.web.context import SmallForm, Worker
from calibrant.wire.jsontext import plain

router = APIRouter(prefix="/ui")

_COOKIE = "calibrant_session"
_templates = environment("calibrant.web.dashboard")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def page(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    text = _templates.get_template(f"{template}.html").render(request=request, path=request.scope["path"], **values)
    return HTMLResponse(plain(text), status, _HEADERS)


def go_to(address: str) -> Response:
    return RedirectResponse(address, 303)


def error_page(request: Request, error: CalibrantError) -> Response:
    if isinstance(error, Unauthorized):
        return page(request, "sign_in", 401, problem=str(error))
    return page(request, "error", error.status, problem=str(error))


async def signed_in(request: Request, worker: Worker) -> None:
    if request.method != "GET":
        check_same_origin(request.headers)
    has_session = worker.guard.is_session(request.cookies.get(_COOKIE, ""))
    if not has_session and not worker.guard.is_admin(bearer(request.headers)):
        raise Unauthorized("")


@router.get("/login")
async def sign_in_by_link(request: Request, worker: Worker, session: str = "") -> Response:
    """The demo prints a link that carries a session, so that no token ever stands in a URL."""
    if worker.guard.is_session(session):
        return _begin(request, session)
    return page(request, "sign_in", problem="")


@router.post("/login")
async def sign_in(request: Request, worker: Worker, form: SmallForm) -> Response:
    check_same_origin(request.headers)
    if not worker.guard.is_admin(form.get("token", "").strip()):
        raise Unauthorized("That is not the admin token.")
    return _begin(request, new_session(worker.guard.admin))


@router.post("/logout")
async def sign_out(request: Request) -> Response:
    check_same_origin(request.headers)
    response = go_to("/ui/login")
    response.delete_cookie(_COOKIE, path="/ui")
    return response


def _begin(request: Request, session: str) -> Response:
    over_https = request.headers.get("x-forwarded-proto") == "https"
    response = go_to("/ui")
    response.set_cookie(
        _COOKIE, session, max_age=SESSION_SECONDS, path="/ui", secure=over_https, httponly=True, samesite="lax"
    )
    return response
