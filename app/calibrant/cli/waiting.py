"""Queue a job and wait for it. This process runs it unless a service does."""

import sys
import time
from contextlib import suppress
from threading import Thread

from calibrant.cli.options import visible
from calibrant.errors import Unavailable
from calibrant.feedback import jobs
from calibrant.feedback.job_records import JobState, Recalibration
from calibrant.settings import UpstreamSettings
from calibrant.store.database import Database
from calibrant.store.jobs import get

_UNFINISHED = ("queued", "running")
_LOOK_SECONDS = 0.1
# A running service takes a queued job well within this time.
_SERVICE_SECONDS = 3


def run_job(
    database: Database, request: Recalibration, embedder: str | None, upstream: UpstreamSettings | None
) -> JobState:
    """Its progress goes to standard error. A job that needs an upstream is left to a service, if there is none here."""
    job = jobs.enqueue(database, request)
    patience = _SERVICE_SECONDS if request.reask and upstream is None else 0
    Thread(target=_print_progress, args=(database, job), daemon=True).start()
    own_turn = time.monotonic() + patience
    # Trying for a job also ends one whose process has died.
    while (state := get(database, job)).status in _UNFINISHED:
        if time.monotonic() < own_turn or not jobs.run_next(database, embedder, upstream):
            time.sleep(_LOOK_SECONDS)
    return JobState.of(state)


def _print_progress(database: Database, job: int) -> None:
    told = None
    with suppress(Unavailable):
        while (state := get(database, job)).status in _UNFINISHED:
            if state.reason and state.reason != told:
                told = state.reason
                print(visible(told), file=sys.stderr)
            time.sleep(_LOOK_SECONDS)
