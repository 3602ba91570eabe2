"""How often unattended jobs have tried for a bound on each kind of traffic, and on labels up to when."""

from collections.abc import Mapping
from typing import NamedTuple

import sqlalchemy as sa

from calibrant.store.database import Database
from calibrant.store.tables import attempts


class Attempt(NamedTuple):
    number: int
    through: float


def load(database: Database) -> dict[str, Attempt]:
    with database.connect() as connection:
        return {row.key: Attempt(row.number, row.through) for row in connection.execute(sa.select(attempts))}


def save(database: Database, connection: sa.Connection, made: Mapping[str, Attempt]) -> None:
    if not made:
        return
    insert = database.upsert(attempts)
    replacing = {name: insert.excluded[name] for name in Attempt._fields}
    rows = [{"key": key, **attempt._asdict()} for key, attempt in made.items()]
    connection.execute(insert.on_conflict_do_update(index_elements=["key"], set_=replacing), rows)
