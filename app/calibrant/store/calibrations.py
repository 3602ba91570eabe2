"""Stored calibrations, and which one is active."""

import time
from hashlib import sha256
from typing import Literal, NamedTuple

import sqlalchemy as sa

from calibrant.calibration.file import read_file
from calibrant.calibration.lookup import Calibrator, read_calibrator
from calibrant.calibration.merging import merged
from calibrant.errors import Invalid, NotFound
from calibrant.store.database import Database
from calibrant.store.tables import activations, calibrations
from calibrant.wire.jsontext import plain

LOCK = "calibrations"
_NONE = 0
_LONGEST_NAME = 200


class Activation(NamedTuple):
    """The event of making a calibration active. The latest is in force."""

    id: int
    calibration_id: int | None
    activated_at: float


NEVER_ACTIVATED = Activation(id=0, calibration_id=None, activated_at=0.0)
_ACTIVATIONS = sa.select(
    activations.c.id, sa.func.nullif(activations.c.calibration_id, _NONE), activations.c.activated_at
).order_by(activations.c.id.desc())
_LATEST_ACTIVATION = _ACTIVATIONS.limit(1)


class Stored(NamedTuple):
    """`fitted_through` is the newest decision that a job's calibration learnt from."""

    id: int
    created_at: float
    origin: str
    kind: str
    fitted_on: int | None
    fitted_through: str | None
    file_name: str | None
    activated_at: float | None


class Checked(NamedTuple):
    """A file that is known to be good."""

    content: bytes
    kind: Literal["fitted", "imported"]
    fitted_on: int | None
    file_name: str | None = None


def check(content: bytes, file_name: str | None = None) -> Checked:
    file = read_file(content)
    return Checked(content, "fitted" if file.calibrant else "imported", file.fitted_on, file_name)


def add(database: Database, file: Checked, *, activate: bool) -> int:
    with database.transaction(LOCK) as connection:
        return insert(connection, file, "upload", activate=activate)


def add_merged(database: Database, content: bytes, file_name: str | None, *, activate: bool) -> int:
    """Store a fitted file together with the active one's other groups."""
    new = read_file(content)
    if not new.calibrant:
        raise Invalid.at(("query", "merge"), "only a file that Calibrant fitted has groups to merge; leave `merge` out")
    with database.transaction(LOCK) as connection:
        active_content = sa.select(calibrations.c.content).where(
            calibrations.c.id == latest_activation(connection).calibration_id
        )
        stored = connection.scalar(active_content)
        old = read_file(bytes(stored)) if stored else None
        if old and not old.calibrant:
            cause = "the active file is imported, and has no groups to keep; leave `merge` out to replace it"
            raise Invalid.at(("query", "merge"), cause)
        both = merged(old, new)
        checked = Checked(both.to_bytes(), "fitted", both.fitted_on, file_name)
        return insert(connection, checked, "upload", activate=activate)


def add_if_new(database: Database, file: Checked) -> int:
    """Store and activate a file given at start, unless it was seen before: a restart never undoes an upload."""
    same_file = sa.select(calibrations.c.id).where(calibrations.c.digest == _digest(file))
    with database.transaction(LOCK) as connection:
        copies = connection.scalars(same_file).all()
        if not copies:
            return insert(connection, file, "start", activate=True)
        active_id = latest_activation(connection).calibration_id
        if active_id and active_id in copies:
            return active_id
        return int(copies[0])


def insert(connection: sa.Connection, file: Checked, origin: str, *, activate: bool, through: str | None = None) -> int:
    """Within a transaction that holds LOCK."""
    statement = sa.insert(calibrations).values(
        content=file.content,
        kind=file.kind,
        fitted_on=file.fitted_on,
        file_name=file.file_name and plain(file.file_name[:_LONGEST_NAME]),
        digest=_digest(file),
        origin=origin,
        fitted_through=through,
        created_at=time.time(),
    )
    new: int = connection.execute(statement.returning(calibrations.c.id)).scalar_one()
    if activate:
        _activate(connection, new)
    return new


def activate(database: Database, calibration: int) -> None:
    describe(database, calibration)  # Raises NotFound for an unknown one.
    with database.transaction(LOCK) as connection:
        _activate(connection, calibration)


def deactivate(database: Database) -> None:
    with database.transaction(LOCK) as connection:
        if latest_activation(connection).calibration_id:
            _activate(connection, _NONE)


def recent_activations(database: Database, limit: int) -> list[Activation]:
    """Newest first."""
    with database.connect() as connection:
        return [Activation._make(row) for row in connection.execute(_ACTIVATIONS.limit(limit))]


def active(database: Database) -> Activation:
    with database.connect() as connection:
        return latest_activation(connection)


def latest_activation(connection: sa.Connection) -> Activation:
    row = connection.execute(_LATEST_ACTIVATION).first()
    return Activation._make(row) if row else NEVER_ACTIVATED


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
    last_activated_at = (
        sa.select(sa.func.max(activations.c.activated_at))
        .where(activations.c.calibration_id == calibrations.c.id)
        .scalar_subquery()
    )
    own_columns = [calibrations.c[name] for name in Stored._fields if name != "activated_at"]
    query = sa.select(*own_columns, last_activated_at).order_by(calibrations.c.id.desc())
    if only is not None:
        query = query.where(calibrations.c.id == only)
    with database.connect() as connection:
        return [Stored._make(row) for row in connection.execute(query)]


def describe(database: Database, calibration: int) -> Stored:
    found = history(database, only=calibration)
    if not found:
        raise _unknown(calibration)
    return found[0]


def _digest(file: Checked) -> str:
    return sha256(file.content).hexdigest()


def _activate(connection: sa.Connection, calibration: int) -> None:
    connection.execute(sa.insert(activations).values(calibration_id=calibration, activated_at=time.time()))


def _unknown(calibration: int) -> NotFound:
    return NotFound(f"there is no calibration {calibration}; GET /admin/calibrations lists them")
