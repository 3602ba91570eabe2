"""The frame that every page is drawn in."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from calibrant.errors import CalibrantError, Unauthorized
from calibrant.reports.html import environment
from calibrant.web.dashboard.passages import direction, passages
from calibrant.wire.jsontext import plain

HOME = "/ui"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; "
    "img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def address(path: str, query: Mapping[str, object] = {}, **more: object) -> str:
    """Without the parameters that are None or blank."""
    given = {name: plain(str(value)) for name, value in {**query, **more}.items() if value not in (None, "")}
    return f"{HOME}{path}?{urlencode(given)}".removesuffix("?")


_templates = environment("calibrant.web.dashboard")
_templates.globals["address"] = address
_templates.filters |= {"passages": passages, "direction": direction}


def page(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    visitor = getattr(request.state, "visitor", None)
    drawn = _templates.get_template(f"{template}.html")
    text = drawn.render(values, request=request, path=request.scope["path"], visitor=visitor)
    return HTMLResponse(plain(text), status, _HEADERS)


def go_to(place: str) -> Response:
    return RedirectResponse(place, 303)


def error_page(request: Request, error: CalibrantError) -> Response:
    if isinstance(error, Unauthorized):
        return page(request, "sign_in", 401, problem=str(error), wanted=_page_behind(request), name="")
    return page(request, "error", error.status, problem=str(error))


def within_dashboard(place: str) -> str:
    """A visitor is sent nowhere else."""
    return place if place.startswith(HOME) else HOME


def _page_behind(request: Request) -> str:
    """The one that was asked for, or that sent the form."""
    if request.method == "GET":
        return f"{request.scope['path']}?{request.scope['query_string'].decode('latin-1')}".removesuffix("?")
    _, _, sender = request.headers.get("referer", "").partition("://")
    return "/" + sender.partition("/")[2]
