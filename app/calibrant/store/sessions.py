"""The dashboard's sessions that were signed out before their time."""

from calibrant.store import leases
from calibrant.store.database import Database

_PREFIX = "signed out "


def end(database: Database, session: str, seconds_left: float) -> None:
    with database.transaction("sessions") as connection:
        if session not in leases.holders(database, connection, _PREFIX):
            leases.take(database, connection, _PREFIX + session, session, seconds_left)


def has_ended(database: Database, session: str) -> bool:
    return leases.exists(database, _PREFIX + session)
