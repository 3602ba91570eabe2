"""Queue recalibration jobs, and run each in a process of its own."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from threading import Event, Thread

from calibrant import offload
from calibrant.errors import CalibrantError, Unavailable
from calibrant.feedback.job_records import Declined, Recalibration
from calibrant.settings import UpstreamSettings
from calibrant.store import jobs
from calibrant.store.database import Database
from calibrant.wire.jsontext import plain

# Several times within a lease, so that one slow renewal does not end it.
_RENEW_SECONDS = jobs.LEASE_SECONDS / 5


def enqueue(database: Database, request: Recalibration, *, only_if_idle: bool = False) -> int:
    return jobs.enqueue(database, request.model_dump_json(), only_if_idle=only_if_idle)


def run_next(database: Database, embedder: str | None, upstream: UpstreamSettings | None) -> bool:
    """Run the next queued job in a process of its own, if none is running anywhere. Says whether it ran one."""
    job = jobs.claim(database)
    if job is None:
        return False
    try:
        offload.run(partial(_run, database, job, embedder, upstream), apart=True)
    except CalibrantError as error:
        jobs.give_up(database, job, "failed", plain(str(error)))
    return True


def _run(database: Database, job: int, embedder: str | None, upstream: UpstreamSettings | None) -> None:
    with _staying_alive(database, job):
        # Imported here, so that a worker never loads SciPy.
        from calibrant.feedback.recalibration import Means, recalibrate

        request = Recalibration.of(jobs.get(database, job))
        means = Means(embedder, upstream, partial(jobs.tell, database, job))
        try:
            jobs.finish(database, job, recalibrate(database, request, means))
        except Declined as error:
            jobs.give_up(database, job, "declined", plain(str(error)))


@contextmanager
def _staying_alive(database: Database, job: int) -> Iterator[None]:
    done = Event()

    def renew() -> None:
        while not done.wait(_RENEW_SECONDS):
            with suppress(Unavailable):
                jobs.renew(database, job)

    Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        done.set()
