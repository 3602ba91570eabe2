"""Stored calibrations, and which one is active. The latest activation is in force."""

import time
from hashlib import sha256
from typing import Literal, NamedTuple

import sqlalchemy as sa

from calibrant.calibration.file import read_file
from calibrant.calibration.lookup import Calibrator, read_calibrator
from calibrant.errors import NotFound
from calibrant.store.database import Database
from calibrant.store.tables import activations, calibrations

LOCK = "calibrations"


class Activation(NamedTuple):
    id: int
    calibration_id: int | None
    activated_at: float


NEVER_ACTIVATED = Activation(0, None, 0.0)


class Stored(NamedTuple):
    """`fitted_through` is the newest decision that a job's calibration learnt from."""

    id: int
    created_at: float
    origin: str
    kind: str
    fitted_on: int | None
    fitted_through: str | None
    activated_at: float | None


class Checked(NamedTuple):
    """A file that is known to be good."""

    content: bytes
    kind: Literal["fitted", "imported"]
    fitted_on: int | None


def check(content: bytes) -> Checked:
    file = read_file(content)
    return Checked(content, "fitted" if file.calibrant else "imported", file.fitted_on)


def add(database: Database, file: Checked, *, activate: bool) -> int:
    with database.transaction(LOCK) as connection:
        return insert(connection, file, "upload", activate=activate)


def add_if_new(database: Database, file: Checked) -> int:
    """Store and activate a file given at start, unless it was seen before: a restart never undoes an upload."""
    seen = sa.select(calibrations.c.id).where(calibrations.c.digest == sha256(file.content).hexdigest())
    with database.transaction(LOCK) as connection:
        known, active = connection.scalars(seen).all(), latest_activation(connection).calibration_id
        if not known:
            return insert(connection, file, "start", activate=True)
        return active if active and active in known else int(known[0])


def insert(connection: sa.Connection, file: Checked, origin: str, *, activate: bool, through: str | None = None) -> int:
    """Within a transaction that holds LOCK."""
    row = file._asdict() | {"digest": sha256(file.content).hexdigest(), "origin": origin, "fitted_through": through}
    statement = sa.insert(calibrations).values(**row, created_at=time.time()).returning(calibrations.c.id)
    new: int = connection.execute(statement).scalar_one()
    if activate:
        _activate(connection, new)
    return new


def activate(database: Database, calibration: int) -> None:
    describe(database, calibration)
    with database.transaction(LOCK) as connection:
        _activate(connection, calibration)


def active(database: Database) -> Activation:
    with database.connect() as connection:
        return latest_activation(connection)


def latest_activation(connection: sa.Connection) -> Activation:
    row = connection.execute(_LATEST).first()
    return Activation(*row) if row else NEVER_ACTIVATED


_LATEST = sa.select(*(activations.c[name] for name in Activation._fields)).order_by(activations.c.id.desc()).limit(1)


def content(database: Database, calibration: int) -> bytes:
    with database.connect() as connection:
        found = connection.scalar(sa.select(calibrations.c.content).where(calibrations.c.id == calibration))
    if found is None:
        raise _unknown(calibration)
    return bytes(found)


def load(database: Database, calibration: int | None) -> Calibrator:
    return read_calibrator(content(database, calibration) if calibration else None)


def history(database: Database, only: int | None = None) -> list[Stored]:
    """Newest first."""
    last = sa.select(sa.func.max(activations.c.activated_at)).where(activations.c.calibration_id == calibrations.c.id)
    query = sa.select(*(calibrations.c[name] for name in Stored._fields[:-1]), last.scalar_subquery())
    if only is not None:
        query = query.where(calibrations.c.id == only)
    with database.connect() as connection:
        return list(map(Stored._make, connection.execute(query.order_by(calibrations.c.id.desc()))))


def describe(database: Database, calibration: int) -> Stored:
    if not (found := history(database, calibration)):
        raise _unknown(calibration)
    return found[0]


def _activate(connection: sa.Connection, calibration: int) -> None:
    connection.execute(sa.insert(activations).values(calibration_id=calibration, activated_at=time.time()))


def _unknown(calibration: int) -> NotFound:
    return NotFound(f"there is no calibration {calibration}; GET /admin/calibrations lists them")
