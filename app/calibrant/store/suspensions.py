"""Stored suspensions. One stands until it is lifted, whichever calibration is active meanwhile."""

import time
from collections.abc import Collection, Sequence

import sqlalchemy as sa

from calibrant.calibration.suspensions import Details, Suspension
from calibrant.store.database import Database
from calibrant.store.tables import suspensions

_LOCK = "suspensions"
_STANDS = suspensions.c.lifted_at.is_(None)
_STANDING = sa.select(suspensions).where(_STANDS).order_by(suspensions.c.id)


def standing(database: Database, digests: Collection[str]) -> list[Suspension]:
    """Those made by hand, and those of the groups with these digests."""
    with database.connect() as connection:
        rows = connection.execute(_STANDING).all()
    return [_read(row) for row in rows if row.digest is None or row.digest in digests]


def add(database: Database, new: Suspension) -> Suspension:
    """The one that now stands: the same is never made twice."""
    same = [suspensions.c[name] == getattr(new, name) for name in ("origin", "digest", "promise")]
    if new.digest is None:
        same.append(suspensions.c.group_name == new.group)
    with database.transaction(_LOCK) as connection:
        if row := connection.execute(_STANDING.where(*same)).first():
            return _read(row)
        statement = sa.insert(suspensions).values(
            created_at=new.created_at,
            origin=new.origin,
            group_name=new.group,
            digest=new.digest,
            promise=new.promise,
            reason=new.reason,
            details=new.details.model_dump_json(),
        )
        return new._replace(id=connection.execute(statement.returning(suspensions.c.id)).scalar_one())


def revise(database: Database, suspension: int, details: Details) -> None:
    statement = sa.update(suspensions).where(suspensions.c.id == suspension)
    with database.transaction(_LOCK) as connection:
        connection.execute(statement.values(details=details.model_dump_json()))


def lift(database: Database, ids: Sequence[int]) -> None:
    statement = sa.update(suspensions).where(_STANDS, suspensions.c.id.in_(ids))
    with database.transaction(_LOCK) as connection:
        connection.execute(statement.values(lifted_at=time.time()))


def _read(row: "sa.Row[tuple[object, ...]]") -> Suspension:
    return Suspension(
        id=row.id,
        created_at=row.created_at,
        origin=row.origin,
        group=row.group_name,
        digest=row.digest,
        promise=row.promise,
        reason=row.reason,
        details=Details.model_validate_json(row.details),
    )
