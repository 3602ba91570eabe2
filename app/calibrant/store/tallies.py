"""How many answers were automated, over time. Each worker counts its own replies, and adds them here."""

import time
from typing import NamedTuple

import sqlalchemy as sa

from calibrant.store.database import Database
from calibrant.store.tables import tallies

# A row is for this many seconds.
STEP_SECONDS = 5
_SECONDS_KEPT = 8 * 86_400
_COUNTS = ("asked", "automated", "suspended")


class Tally(NamedTuple):
    """From a `second` on: the answers that `asked` for automation while a calibration was active, and those that were
    `automated`; and all answers whose promise was `suspended`.
    """

    second: int
    asked: int = 0
    automated: int = 0
    suspended: int = 0


def add(database: Database, new: list[Tally]) -> None:
    insert = database.upsert(tallies)
    sums = {name: tallies.c[name] + insert.excluded[name] for name in _COUNTS}
    with database.transaction("tallies") as connection:
        statement = insert.on_conflict_do_update(index_elements=["second"], set_=sums)
        connection.execute(statement, [tally._asdict() for tally in new])
        connection.execute(sa.delete(tallies).where(tallies.c.second < time.time() - _SECONDS_KEPT))


def first_second(database: Database) -> int | None:
    with database.connect() as connection:
        found: int | None = connection.scalar(sa.select(sa.func.min(tallies.c.second)))
    return found


def summed(database: Database, since: int, seconds: int) -> list[Tally]:
    """In steps of this many `seconds`."""
    step = (tallies.c.second // sa.literal_column(str(seconds), sa.Integer)).label("step")
    sums = [sa.func.sum(tallies.c[name]) for name in _COUNTS]
    with database.connect() as connection:
        rows = connection.execute(sa.select(step, *sums).where(tallies.c.second >= since).group_by(step))
        return [Tally(int(at) * seconds, *map(int, counts)) for at, *counts in rows]
