"""The queue of recalibration jobs. One runs at a time, for as long as it keeps saying that it is alive."""

import time
from collections.abc import Mapping
from typing import Literal, NamedTuple, TypeAlias

import sqlalchemy as sa

from calibrant.errors import NotFound
from calibrant.store import attempts, calibrations
from calibrant.store.attempts import Attempt
from calibrant.store.database import Database
from calibrant.store.tables import jobs

Status: TypeAlias = Literal["queued", "running", "succeeded", "declined", "failed"]
LEASE_SECONDS = 20
_LOCK = "jobs"


class Job(NamedTuple):
    """`request` and `comparison` are JSON."""

    id: int
    created_at: float
    status: Status
    request: str
    calibration_id: int | None
    activated: bool
    reason: str | None
    comparison: str | None


class Candidate(NamedTuple):
    """A job's result. `replaces` is the activation that it may replace, if it is to be activated.

    With no `file`, nothing was worth fitting again, and the active calibration is its own best candidate.
    """

    file: calibrations.Checked | None
    through: str
    comparison: str
    reason: str
    replaces: int | None
    attempts: Mapping[str, Attempt] = {}


_JOBS = sa.select(*jobs.c[Job._fields])
_IS_UNFINISHED = jobs.c.status.in_(["queued", "running"])
_UNFINISHED = sa.select(jobs.c.id, jobs.c.status).where(_IS_UNFINISHED)


def enqueue(database: Database, request: str, *, only_if_idle: bool = False) -> int:
    """Gives the new job; or with `only_if_idle`, any that has not ended in its place."""
    row = {"created_at": time.time(), "status": "queued", "request": request, "alive_at": 0, "activated": False}
    with database.transaction(_LOCK) as connection:
        if only_if_idle and (under_way := connection.scalar(_UNFINISHED)):
            return int(under_way)
        new: int = connection.execute(sa.insert(jobs).values(row).returning(jobs.c.id)).scalar_one()
    return new


def get(database: Database, job: int) -> Job:
    with database.connect() as connection:
        row = connection.execute(_JOBS.where(jobs.c.id == job)).first()
    if row is None:
        raise NotFound(f"there is no recalibration {job}; GET /admin/recalibrations lists them")
    return Job._make(row)


def recent(database: Database, limit: int) -> list[Job]:
    query = _JOBS.order_by(jobs.c.id.desc()).limit(limit)
    with database.connect() as connection:
        return [Job._make(row) for row in connection.execute(query)]


def is_any_unfinished(database: Database) -> bool:
    return next_in_line(database) is not None


def next_in_line(database: Database) -> Job | None:
    """The one that is running, or else the one that will."""
    with database.connect() as connection:
        row = connection.execute(_JOBS.where(_IS_UNFINISHED).order_by(jobs.c.id).limit(1)).first()
    return Job._make(row) if row else None


def that_stored(database: Database, calibration: int) -> Job | None:
    """A job that had nothing to fit names the active calibration, and compares nothing."""
    query = _JOBS.where(jobs.c.calibration_id == calibration).order_by(jobs.c.id).limit(1)
    with database.connect() as connection:
        row = connection.execute(query).first()
    return Job._make(row) if row else None


def claim(database: Database) -> int | None:
    """Start the oldest queued job if none is running. A job that has gone silent is failed first."""
    # Most looks find nothing, and need no lock.
    if not is_any_unfinished(database):
        return None
    with database.transaction(_LOCK) as connection:
        now = database.now(connection)
        silent = sa.update(jobs).where(jobs.c.status == "running", jobs.c.alive_at < now - LEASE_SECONDS)
        connection.execute(silent.values(status="failed", reason="its process stopped answering; start it again"))
        waiting = connection.execute(_UNFINISHED.order_by(jobs.c.id)).all()
        if not waiting or any(row.status == "running" for row in waiting):
            return None
        oldest = int(waiting[0].id)
        connection.execute(sa.update(jobs).where(jobs.c.id == oldest).values(status="running", alive_at=now))
        return oldest


def renew(database: Database, job: int) -> None:
    with database.transaction(_LOCK) as connection:
        connection.execute(_running(job).values(alive_at=database.now(connection)))


def tell(database: Database, job: int, progress: str) -> None:
    """It stands as the job's reason until the job ends."""
    with database.transaction(_LOCK) as connection:
        connection.execute(_running(job).values(reason=progress))


def give_up(database: Database, job: int, status: Literal["declined", "failed"], reason: str) -> None:
    with database.transaction(_LOCK) as connection:
        connection.execute(_running(job).values(status=status, reason=reason))


def finish(database: Database, job: int, candidate: Candidate) -> None:
    """Store the candidate, and activate it unless someone activated another while the job ran."""
    with database.transaction(calibrations.LOCK) as connection:
        was_running = connection.execute(_running(job).values(status="succeeded")).rowcount
        if not was_running:
            return
        in_force = calibrations.latest_activation(connection)
        activated = candidate.replaces == in_force.id
        reason = candidate.reason
        if candidate.replaces is not None and not activated:
            reason = "another calibration was activated while the job ran; compare the two and activate by hand"
        new = in_force.calibration_id
        if candidate.file:
            new = calibrations.insert(connection, candidate.file, "job", activate=activated, through=candidate.through)
        attempts.save(database, connection, candidate.attempts)
        result = {"calibration_id": new, "activated": activated, "reason": reason, "comparison": candidate.comparison}
        connection.execute(sa.update(jobs).where(jobs.c.id == job).values(result))


def _running(job: int) -> sa.Update:
    return sa.update(jobs).where(jobs.c.id == job, jobs.c.status == "running")
