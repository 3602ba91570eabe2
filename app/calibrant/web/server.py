"""Start the service: prepare what the workers share, then hand over to uvicorn."""

import os
import resource
import signal
import socket
import sys
from contextlib import ExitStack, suppress
from tempfile import TemporaryDirectory

import uvicorn
from starlette.types import ASGIApp
from uvicorn.config import STARTUP_FAILURE

from calibrant.errors import CalibrantError, Invalid, Unavailable
from calibrant.settings import Settings, load
from calibrant.store import calibrations
from calibrant.store.schema import open_database
from calibrant.telemetry import log, log_as_json
from calibrant.web.auth import admin_token, token_file


def serve(settings: Settings) -> None:
    """The environment must hold the same settings, for that is where each worker reads them."""
    _check_port(settings)
    log_as_json()
    _prepare(settings)
    with suppress(ValueError, OSError):  # Each request in flight takes two descriptors.
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (65_536 if hard == resource.RLIM_INFINITY else hard, hard))
    log.info("serving %s at %s; the dashboard is at /ui", settings.upstream, address(settings))
    with ExitStack() as stack:
        if settings.workers > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(
                TemporaryDirectory(prefix="calibrant-metrics-")
            )
        # Uvicorn raises the signal again after a graceful stop, and a thread hung on the database must not delay it.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: os._exit(0))
        uvicorn.run(
            f"{__name__}:worker",
            factory=True,
            host=settings.host,
            port=settings.port,
            workers=settings.workers,
            loop="uvloop",
            http="calibrant.web.protocol:BoundedProtocol",
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            backlog=4096,
            timeout_keep_alive=75,
            timeout_lame_duck=settings.drain_seconds,
            timeout_graceful_shutdown=int(settings.upstream_timeout) + 5,
            timeout_worker_healthcheck=30,
        )


def worker() -> ASGIApp:
    from calibrant.web.app import create_app

    log_as_json()
    try:
        return create_app(load(Settings))
    except CalibrantError as error:
        log.error("%s", error)
        sys.exit(STARTUP_FAILURE)


def address(settings: Settings) -> str:
    return f"http://{f'[{settings.host}]' if ':' in settings.host else settings.host}:{settings.port}"


def _check_port(settings: Settings) -> None:
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        with socket.socket(family) as trial:
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            trial.bind((settings.host, settings.port))
    except OSError as error:
        raise Invalid.at(
            (), f"cannot listen on {address(settings)} ({error.strerror}); change --port or --host"
        ) from None


def _prepare(settings: Settings) -> None:
    file = None
    if settings.calibration:
        with Invalid.naming(settings.calibration):
            file = calibrations.check(settings.calibration.read_bytes())
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    admin_token(settings)
    if not settings.admin_token:
        log.info("the admin token is in %s", token_file(settings).resolve())
    try:
        database = open_database(settings, create=True)
    except Unavailable as error:
        # A worker goes on without it if the data dir shows that this database has worked before.
        log.warning("%s", error)
        return
    if file:
        stored, active = calibrations.add_if_new(database, file), calibrations.active(database).calibration_id
        if stored != active:
            log.warning(
                "%s is stored as calibration %d, and calibration %s stays active", settings.calibration, stored, active
            )
    database.close()
