"""Who may do what: tokens, callers' keys, dashboard sessions and the guard against cross-site requests."""

import hmac
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from calibrant.errors import Forbidden, Invalid, Unauthorized
from calibrant.settings import Settings

SESSION_SECONDS = 12 * 3600


def token_file(settings: Settings) -> Path:
    return settings.data_dir / "admin-token"


def admin_token(settings: Settings) -> str:
    """From the environment, else from the data dir, where it is made on first use."""
    if settings.admin_token:
        token = settings.admin_token.get_secret_value()
    else:
        with suppress(FileExistsError):
            token_file(settings).touch(0o600, exist_ok=False)
            token_file(settings).write_text(secrets.token_urlsafe(32) + "\n")
        token = token_file(settings).read_text()
    if not token.strip():
        raise Invalid.at((), f"the admin token is blank; set CALIBRANT_ADMIN_TOKEN or delete {token_file(settings)}")
    return token.strip()


def new_session(token: str) -> str:
    """A signed expiry time: every replica accepts it, and changing the token ends it."""
    return _signed(token, str(int(time.time()) + SESSION_SECONDS))


class Guard:
    def __init__(self, settings: Settings) -> None:
        self.admin = admin_token(settings)
        self._labellers = [
            self.admin,
            *([settings.label_token.get_secret_value().strip()] if settings.label_token else []),
        ]
        self._callers = settings.caller_keys

    def is_admin(self, token: str) -> bool:
        return _among(token, [self.admin])

    def check_admin(self, headers: Mapping[str, str]) -> None:
        if not self.is_admin(bearer(headers)):
            raise Unauthorized("send the admin token as `Authorization: Bearer TOKEN`")

    def check_labeller(self, headers: Mapping[str, str]) -> None:
        if not _among(bearer(headers), self._labellers):
            raise Unauthorized("send the admin token or the label token as `Authorization: Bearer TOKEN`")

    def check_caller(self, headers: Mapping[str, str]) -> None:
        if self._callers and not _among(bearer(headers), self._callers):
            raise Unauthorized("send one of this service's API keys as `Authorization: Bearer KEY`")

    def is_session(self, session: str) -> bool:
        expires = session.partition(".")[0]
        return _among(session, [_signed(self.admin, expires)]) and int(expires) > time.time()


def bearer(headers: Mapping[str, str]) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip().encode("latin-1").decode(errors="replace") if scheme.lower() == "bearer" else ""


def check_same_origin(headers: Mapping[str, str]) -> None:
    """Refuse a request that a browser says another site made."""
    if site := headers.get("sec-fetch-site"):
        foreign = site not in ("same-origin", "none")
    else:
        foreign = "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
    if foreign:
        raise Forbidden("another site made this request; use the dashboard's own forms")


def _among(token: str, accepted: list[str]) -> bool:
    given = token.encode(errors="replace")
    return bool(given) and any(hmac.compare_digest(given, each.encode(errors="replace")) for each in accepted)


def _signed(token: str, expires: str) -> str:
    signature = hmac.new(token.encode(errors="replace"), f"session {expires}".encode(errors="replace"), "sha256")
    return f"{expires}.{signature.hexdigest()}"
