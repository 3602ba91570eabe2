"""Signing in and out, and who is looking."""

from hashlib import blake2b
from typing import Annotated, NamedTuple
from urllib.parse import quote, unquote

from fastapi import APIRouter, Depends, Request, Response

from calibrant.errors import Forbidden, Unauthorized
from calibrant.store import sessions
from calibrant.web import auth
from calibrant.web.auth import Session, bearer, check_same_origin, new_session
from calibrant.web.context import Parts, Service, SmallForm, Worker, with_database
from calibrant.web.dashboard.frame import HOME, address, go_to, page, within_dashboard
from calibrant.wire.jsontext import plain

router = APIRouter(prefix=HOME)

_LONGEST_NAME = 60
_REVIEW = address("/review")


class Visitor(NamedTuple):
    """The `name` is the visitor's own word, and may be blank."""

    session: Session
    name: str


def cookie_name(host: str, purpose: str = "session") -> str:
    """A browser shares cookies among the ports of a host, so each service names its own."""
    return f"calibrant_{purpose}_{blake2b(host.encode(errors='replace'), digest_size=4).hexdigest()}"


def signed_in(request: Request, worker: Worker) -> Visitor:
    if request.method != "GET":
        check_same_origin(request.headers)
    token = bearer(request.headers)
    session: Session | None = Session("bearer", worker.guard.is_admin(token))
    if not worker.guard.opens_dashboard(token):
        session = _standing(worker, _cookie(request, "session"))
    if session is None:
        raise Unauthorized("")
    visitor = request.state.visitor = Visitor(session, _tidy(unquote(_cookie(request, "name"))))
    return visitor


SignedIn = Annotated[Visitor, Depends(signed_in)]


async def as_admin(visitor: SignedIn) -> None:
    if not visitor.session.is_admin:
        raise Forbidden("The review token opens the review page alone. Sign in with the admin token for the others.")


@router.get("/login")
def sign_in_by_link(request: Request, worker: Worker, session: str = "") -> Response:
    """The demo prints a link that carries a session, so that no token ever stands in a URL."""
    if not _standing(worker, session):
        problem = "That link has run out, or was signed out." if session else ""
        return page(request, "sign_in", problem=problem, wanted=HOME, name="")
    return _with_cookies(request, go_to(HOME), session=session)


@router.post("/login")
async def sign_in(request: Request, worker: Worker, form: SmallForm) -> Response:
    check_same_origin(request.headers)
    token = form.get("token", "").strip()
    name = _tidy(form.get("name", ""))
    wanted = within_dashboard(form.get("wanted", ""))
    is_admin = worker.guard.is_admin(token)
    problem = ""
    if not worker.guard.opens_dashboard(token):
        problem = "That is not the admin token, nor the review token."
    elif not (is_admin or name):
        problem = "Give your name, which your labels are stored under."
    if problem:
        return page(request, "sign_in", 401, problem=problem, wanted=wanted, name=name)
    response = go_to(wanted if is_admin or wanted.startswith(_REVIEW) else _REVIEW)
    return _with_cookies(request, response, session=new_session(token), name=quote(name))


@router.post("/name")
async def give_name(request: Request, _: SignedIn, form: SmallForm) -> Response:
    return _with_cookies(request, go_to(_REVIEW), name=quote(_tidy(form.get("name", ""))))


@router.post("/logout")
def sign_out(request: Request, worker: Worker, service: Service) -> Response:
    check_same_origin(request.headers)
    if session := worker.guard.session_in(_cookie(request, "session")):
        sessions.end(service.database, session.id, auth.SESSION_SECONDS)
    return _with_cookies(request, go_to(address("/login")), session="", name="")


def _standing(worker: Parts, text: str) -> Session | None:
    session = worker.guard.session_in(text)
    return None if session is None or sessions.has_ended(with_database(worker).database, session.id) else session


def _tidy(name: str) -> str:
    return plain(" ".join(name.split())[:_LONGEST_NAME])


def _cookie(request: Request, purpose: str) -> str:
    return request.cookies.get(cookie_name(request.headers.get("host", ""), purpose), "")


def _with_cookies(request: Request, response: Response, **values: str) -> Response:
    """A blank one is deleted."""
    for purpose, value in values.items():
        response.set_cookie(
            cookie_name(request.headers.get("host", ""), purpose),
            value,
            max_age=auth.SESSION_SECONDS if value else 0,
            path=HOME,
            secure=request.headers.get("x-forwarded-proto") == "https",
            httponly=True,
            samesite="lax",
        )
    return response
