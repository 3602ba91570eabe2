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
from calibrant.store.jobs import get, next_in_line

_UNFINISHED = ("queued", "running")
_LOOK_SECONDS = 0.1
# A running service takes a queued job well within this time.
_SERVICE_SECONDS = 3


def run_job(
    database: Database, request: Recalibration, embedder: str | None, upstream: UpstreamSettings | None
) -> JobState:
    """Its progress goes to standard error. A job that needs an upstream is left to a service, if there is none here."""
    job = jobs.enqueue(database, request)
    Thread(target=_print_progress, args=(database, job), daemon=True).start()
    first_seen: dict[tuple[int, str], float] = {}

    def is_for_a_service() -> bool:
        waiting = next_in_line(database)
        if upstream or not waiting or not Recalibration.of(waiting).reask:
            return False
        since = first_seen.setdefault((waiting.id, waiting.status), time.monotonic())
        return time.monotonic() - since < _SERVICE_SECONDS

    # Trying for a job also ends one whose process has died.
    while (state := get(database, job)).status in _UNFINISHED:
        if is_for_a_service() or not jobs.run_next(database, embedder, upstream):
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
