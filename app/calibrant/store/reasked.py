"""What another model said of logged states. It goes when its decision does."""

import time

import sqlalchemy as sa

from calibrant.store.database import Database
from calibrant.store.tables import decisions, reasked

# The one that deletions take, so that no answer outlives a ticket which is erased meanwhile.
_LOCK = "labels"
_DAY_SECONDS = 86_400


def keys_for(database: Database, model: str) -> set[str]:
    """Those of its requests that need not be sent again.

    An alias may move to another model, so what is not known to be the model's own answer is forgotten after a day.
    """
    is_doubtful = sa.or_(reasked.c.answered_by.is_(None), reasked.c.answered_by != reasked.c.model)
    with database.transaction(_LOCK) as connection:
        connection.execute(sa.delete(reasked).where(is_doubtful, reasked.c.asked_at < time.time() - _DAY_SECONDS))
        return set(connection.scalars(sa.select(reasked.c.key).where(reasked.c.model == model)))


def note_sent(database: Database, key: str, decision: str, model: str) -> None:
    row = sa.select(sa.literal(key), decisions.c.id, sa.literal(model), sa.literal(time.time()))
    columns = ["key", "decision_id", "model", "asked_at"]
    insert = database.upsert(reasked).from_select(columns, row.where(decisions.c.id == decision))
    with database.transaction(_LOCK) as connection:
        connection.execute(insert.on_conflict_do_nothing())


def note_answered(database: Database, key: str, answered_by: str, response: str) -> None:
    update = sa.update(reasked).where(reasked.c.key == key).values(answered_by=answered_by, response=response)
    with database.transaction(_LOCK) as connection:
        connection.execute(update)


def forget(database: Database, key: str) -> None:
    with database.transaction(_LOCK) as connection:
        connection.execute(sa.delete(reasked).where(reasked.c.key == key))


def forget_alias(database: Database, model: str) -> None:
    """Once a job has used what another model answered under this name. The name may have moved by the next."""
    with database.transaction(_LOCK) as connection:
        connection.execute(sa.delete(reasked).where(reasked.c.model == model, reasked.c.answered_by != model))


def response(database: Database, key: str) -> str | None:
    with database.connect() as connection:
        found: str | None = connection.scalar(sa.select(reasked.c.response).where(reasked.c.key == key))
    return found
