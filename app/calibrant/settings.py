"""Every setting. Each is read from the environment as CALIBRANT_<NAME>."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from calibrant.errors import Invalid, Problem

MIB = 1 << 20
ENV_PREFIX = "CALIBRANT_"


def _base_url(url: str) -> str:
    url = url.strip()
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.fragment or parts.port == 0:
        raise ValueError("must be the model's base URL with no query, such as https://api.typesafe.ai")
    # Encoding raises a ValueError of its own for a host name with an empty or overlong part.
    if not parts.netloc.isascii() or not url.isprintable() or not parts.hostname.encode("idna"):
        raise ValueError("must be written in printable ASCII")
    if parts.username is not None:
        raise ValueError("must hold no credentials; put the key in CALIBRANT_UPSTREAM_API_KEY")
    return parts.geturl().rstrip("/").removesuffix("/v1/systemone").removesuffix("/v1/decisions").removesuffix("/v1")


def _sendable(key: SecretStr) -> SecretStr:
    if not re.fullmatch(r"\s*[!-~]+\s*", key.get_secret_value()):
        raise ValueError("must be the key alone, in printable ASCII with no spaces")
    return key


class _Environment(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=ENV_PREFIX, env_ignore_empty=True, frozen=True)


class Limits(_Environment):
    max_request_bytes: PositiveInt = 16 * MIB
    max_reply_bytes: PositiveInt = 16 * MIB
    max_upload_bytes: PositiveInt = 64 * MIB
    max_nesting: int = Field(default=128, ge=1, le=200)
    max_values: PositiveInt = MIB
    max_questions: PositiveInt = 1000
    max_options: PositiveInt = 1000
    max_requests_in_flight: PositiveInt = 2048
    max_bytes_in_flight: PositiveInt = 256 * MIB
    read_timeout: PositiveFloat = 30


class Storage(_Environment):
    """Where the log is."""

    data_dir: Path = Path("calibrant-data")
    database_url: SecretStr | None = None
    max_spool_bytes: PositiveInt = 1024 * MIB

    @property
    def url(self) -> str:
        if self.database_url:
            return self.database_url.get_secret_value()
        return f"sqlite:///{self.data_dir.resolve() / 'calibrant.db'}"


class UpstreamSettings(Limits):
    """How to reach the decision model."""

    upstream: Annotated[str, AfterValidator(_base_url)]
    upstream_api_key: Annotated[SecretStr, AfterValidator(_sendable)] | None = None
    upstream_timeout: float = Field(default=120, gt=0, le=86_400)


class Settings(UpstreamSettings, Storage):
    """All that the service needs."""

    host: str = "127.0.0.1"
    port: int = Field(default=8080, ge=1, le=65535)
    workers: PositiveInt = 1
    drain_seconds: int = Field(default=0, ge=0)
    calibration: Path | None = None
    log_state: bool = False
    log_activations: bool = False
    audit_rate: float = Field(default=0.05, ge=0, le=1)
    recalibrate: Literal["never", "if-better"] = "never"
    embedder: str | None = None
    admin_token: SecretStr | None = None
    label_token: SecretStr | None = None
    review_token: SecretStr | None = None
    api_keys: SecretStr | None = None

    @property
    def caller_keys(self) -> list[str]:
        if not self.api_keys:
            return []
        return self.api_keys.get_secret_value().replace(",", " ").split()

    @model_validator(mode="after")
    def _keep_doors_shut(self) -> Self:
        if self.upstream_api_key and not self.caller_keys:
            raise ValueError(
                "CALIBRANT_UPSTREAM_API_KEY is set, so any caller could spend it; "
                "list the callers' own keys in CALIBRANT_API_KEYS, separated by commas"
            )
        if self.url.startswith("postgres") and not self.admin_token:
            raise ValueError("with PostgreSQL, set CALIBRANT_ADMIN_TOKEN, so that every replica accepts the same token")
        return self


Loaded = TypeVar("Loaded", bound=_Environment)


def load(kind: type[Loaded], **flags: Any) -> Loaded:
    """Read settings from the environment, with the flags that were given on top."""
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return kind(**given)
    except ValidationError as error:
        problems = []
        for failure in error.errors():
            place = tuple(_as_typed(str(name), has_flag=name in flags) for name in failure["loc"])
            message = "must be set" if failure["type"] == "missing" else failure["msg"].removeprefix("Value error, ")
            problems.append(Problem(place, message))
        raise Invalid(problems) from None


def _as_typed(setting: str, *, has_flag: bool) -> str:
    """A setting as a user writes it: `--data-dir or CALIBRANT_DATA_DIR`."""
    variable = f"{ENV_PREFIX}{setting.upper()}"
    flag = f"--{setting.replace('_', '-')}"
    return f"{flag} or {variable}" if has_flag else variable
