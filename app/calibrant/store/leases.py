"""Names that are held for a while, the same for every replica: the monitor's post, a reviewer's ticket."""

import sqlalchemy as sa

from calibrant.store.database import Database
from calibrant.store.tables import leases


def take(database: Database, connection: sa.Connection, name: str, holder: str, seconds: float) -> bool:
    """Or renew it. False while another holds it."""
    now = database.now(connection)
    lease = {"holder": holder, "expires_at": now + seconds}
    is_from_a_wrong_clock = leases.c.expires_at > now + 2 * seconds
    free = (leases.c.holder == holder) | (leases.c.expires_at < now) | is_from_a_wrong_clock
    insert = database.upsert(leases).values(name=name, **lease)
    take_if_free = insert.on_conflict_do_update(index_elements=["name"], set_=lease, where=free)
    return bool(connection.execute(take_if_free.returning(leases.c.name)).all())


def holders(database: Database, connection: sa.Connection, prefix: str) -> dict[str, str]:
    """By the rest of each name that begins so. Those that have run out are dropped."""
    is_of_kind = leases.c.name.startswith(prefix)
    connection.execute(sa.delete(leases).where(is_of_kind, leases.c.expires_at < database.now(connection)))
    return {
        row.name.removeprefix(prefix): row.holder for row in connection.execute(sa.select(leases).where(is_of_kind))
    }


def give_back(connection: sa.Connection, name: str) -> None:
    connection.execute(sa.delete(leases).where(leases.c.name == name))


def exists(database: Database, name: str) -> bool:
    with database.connect() as connection:
        return connection.scalar(sa.select(leases.c.name).where(leases.c.name == name)) is not None
