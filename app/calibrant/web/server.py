"""Start the service: prepare what the workers share, then hand over to uvicorn."""

import ctypes
import gc
import multiprocessing
import os
import resource
import signal
import socket
import sys
from contextlib import ExitStack, suppress
from multiprocessing.process import BaseProcess
from tempfile import TemporaryDirectory
from threading import Thread

import uvicorn
from starlette.types import ASGIApp
from uvicorn.config import STARTUP_FAILURE

from calibrant.errors import CalibrantError, Invalid
from calibrant.offload import collect_garbage_rarely
from calibrant.settings import MIB, Settings, load
from calibrant.telemetry import log, log_as_json
from calibrant.web.startup import prepare

# A thread that measures must hand the interpreter back to decisions soon.
_SWITCH_SECONDS = 0.001
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


def serve(settings: Settings) -> None:
    """The environment must hold the same settings, for that is where each worker reads them."""
    _check_port(settings)
    log_as_json()
    prepare(settings)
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
    from calibrant.web.app import create_worker

    log_as_json()
    try:
        app = create_worker(load(Settings))
    except CalibrantError as error:
        log.error("%s", error)
        sys.exit(STARTUP_FAILURE)
    if parent := multiprocessing.parent_process():
        Thread(target=_stop_after, args=(parent,), name="parent", daemon=True).start()
    _give_back_large_blocks()
    sys.setswitchinterval(_SWITCH_SECONDS)
    # Start-up's objects need no collecting.
    gc.freeze()
    collect_garbage_rarely()
    return app


def _give_back_large_blocks() -> None:
    """Once glibc has freed a large body it keeps the memory of later ones, unless its thresholds are set."""
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(_M_MMAP_THRESHOLD, 4 * MIB)
        set_option(_M_TRIM_THRESHOLD, 16 * MIB)


def _stop_after(parent: BaseProcess) -> None:
    """A worker whose parent was killed would keep the port from the next start."""
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


def address(settings: Settings) -> str:
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    return f"http://{host}:{settings.port}"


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
