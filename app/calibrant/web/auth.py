"""Who may do what: tokens, callers' keys, dashboard sessions and the guard against cross-site requests."""

import hmac
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from calibrant.errors import Forbidden, Invalid, Unauthorized
from calibrant.settings import Settings

SESSION_SECONDS = 12 * 3600


def token_file(settings: Settings) -> Path:
    return settings.data_dir / "admin-token"


def admin_token(settings: Settings) -> str:
    """From the environment, else from the data dir, where it is made on first use."""
    file = token_file(settings)
    if settings.admin_token:
        token = settings.admin_token.get_secret_value()
    else:
        with suppress(FileExistsError):
            file.touch(0o600, exist_ok=False)
            file.write_text(secrets.token_urlsafe(32) + "\n")
        token = file.read_text()
    if not token.strip():
        raise Invalid.at((), f"the admin token is blank; set CALIBRANT_ADMIN_TOKEN or delete {file}")
    return token.strip()


def new_session(token: str) -> str:
    """A signed expiry time and name: every replica accepts it, and changing the token ends it."""
    expires = int(time.time()) + SESSION_SECONDS
    return _signed(token, f"{expires}.{secrets.token_hex(8)}")


class Session(NamedTuple):
    """One that is not `is_admin` opens the review page alone."""

    id: str
    is_admin: bool


class Guard:
    def __init__(self, settings: Settings) -> None:
        self.admin = admin_token(settings)
        # The same on every replica, and nowhere in the database.
        self.fingerprint_secret = hmac.digest(self.admin.encode(errors="replace"), b"fingerprints", "sha256")
        self._labellers = [self.admin]
        if settings.label_token:
            self._labellers.append(settings.label_token.get_secret_value().strip())
        self._callers = settings.caller_keys
        self._for_dashboard = [self.admin]
        if settings.review_token and (review_token := settings.review_token.get_secret_value().strip()):
            self._for_dashboard.append(review_token)

    def opens_dashboard(self, token: str) -> bool:
        return _among(token, self._for_dashboard)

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

    def session_in(self, text: str) -> Session | None:
        """None unless it is genuine, and its time has not run out."""
        signed = text.rpartition(".")[0]
        for token in self._for_dashboard:
            # The signature comes first: only then is the rest known to be sound.
            if _among(text, [_signed(token, signed)]):
                expires, _, name = signed.partition(".")
                return Session(name, self.is_admin(token)) if name and int(expires) > time.time() else None
        return None


def bearer(headers: Mapping[str, str]) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        return ""
    # Headers are read as Latin-1, and a token is UTF-8.
    return token.strip().encode("latin-1").decode(errors="replace")


def check_same_origin(headers: Mapping[str, str]) -> None:
    """Refuse a request that a browser says another site made."""
    if site := headers.get("sec-fetch-site"):
        foreign = site not in ("same-origin", "none")
    elif "origin" in headers:
        _, _, origin_host = headers["origin"].partition("://")
        foreign = origin_host != headers.get("host")
    else:
        foreign = False
    if foreign:
        raise Forbidden("another site made this request; use the dashboard's own forms")


def _among(token: str, accepted: list[str]) -> bool:
    given = token.encode(errors="replace")
    if not given:
        return False
    return any(hmac.compare_digest(given, secret.encode(errors="replace")) for secret in accepted)


def _signed(token: str, text: str) -> str:
    key = token.encode(errors="replace")
    message = f"session {text}".encode(errors="replace")
    signature = hmac.new(key, message, "sha256")
    return f"{text}.{signature.hexdigest()}"
