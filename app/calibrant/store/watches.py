"""What the monitor keeps in the database, so that all workers and replicas show the same figures."""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from calibrant.store import leases
from calibrant.store.database import Database
from calibrant.store.decisions import Where
from calibrant.store.tables import decisions, labels, traffic, watches
from calibrant.wire.jsontext import loads, plain

# The keys of the watches that belong to no group.
POSITION = "position"
NEWEST_LABELS = "newest labels"
ALL_LABELS = "all labels"
RECALIBRATED = "recalibrated"
OUTCOMES = "outcomes"
REPORT = "report"
# These go when any label is deleted.
ON_LABELS = (NEWEST_LABELS, ALL_LABELS, OUTCOMES, REPORT)
# How the keys of all others begin.
WINDOW = "window "

_LOCK = "monitor"
_LEASE_SECONDS = 5
# A window outlasts this many activations without traffic, so that a rollback finds it.
_ACTIVATIONS_KEPT = 100
# A window may keep only this much of an option.
_NAMED_BY = 100
_MINUTES_KEPT = 90 * 24 * 60


class Watch(NamedTuple):
    """`readings` is JSON for every worker to show; `state` is JSON for the next monitor to go on from."""

    key: str
    activation_id: int
    readings: str
    state: str


class Period(NamedTuple):
    minute: int
    decisions: int
    drift: float | None
    alarm: int


def hold_lease(database: Database, holder: str) -> bool:
    """Take or renew the right to be the one monitor."""
    with database.transaction(_LOCK) as connection:
        return leases.take(database, connection, _LOCK, holder, _LEASE_SECONDS)


def load(database: Database, keys: Collection[str]) -> dict[str, Watch]:
    query = sa.select(*watches.c[Watch._fields]).where(watches.c.key.in_(keys))
    with database.connect() as connection:
        return {row.key: Watch._make(row) for row in connection.execute(query)}


def readings(database: Database, activation: int, windows: Collection[str]) -> dict[str, str]:
    """By key: those of these windows, and those on labels that were made for this activation."""
    on_labels = watches.c.key.in_([NEWEST_LABELS, ALL_LABELS]) & (watches.c.activation_id == activation)
    query = sa.select(watches.c.key, watches.c.readings).where(on_labels | database.among(watches.c.key, windows))
    with database.connect() as connection:
        return {row.key: row.readings for row in connection.execute(query.order_by(watches.c.key))}


def save(database: Database, watch: Watch) -> None:
    with database.transaction(_LOCK) as connection:
        _save(database, connection, [watch])


def drop(database: Database, key: str) -> None:
    with database.transaction(_LOCK) as connection:
        connection.execute(sa.delete(watches).where(watches.c.key == key))


def save_on_labels(database: Database, watch: Watch, last_label: int, label_count: int) -> None:
    """Unless any of the labels up to that one has been deleted since they were counted."""
    with database.transaction("labels") as connection:
        if connection.scalar(sa.select(sa.func.count()).where(labels.c.id <= last_label)) == label_count:
            _save(database, connection, [watch])


def advance(database: Database, start: Watch | None, changed: list[Watch], periods: list[Period]) -> None:
    """Save a step of the monitor, unless another monitor has moved on from the same `start`."""
    with database.transaction(_LOCK) as connection:
        expected_position = start.state if start else None
        stored_position = connection.scalar(sa.select(watches.c.state).where(watches.c.key == POSITION))
        if stored_position != expected_position:
            return
        oldest_kept = changed[0].activation_id - _ACTIVATIONS_KEPT
        connection.execute(sa.delete(watches).where(watches.c.activation_id < oldest_kept))
        _save(database, connection, changed)
        _add_traffic(database, connection, periods)


def forget(database: Database, connection: sa.Connection, options: Collection[str]) -> None:
    """Drop the windows that name one of these options, and void any step of the monitor that is under way."""
    if not options:
        return
    database.lock(connection, _LOCK)
    names = {plain(option)[:_NAMED_BY] for option in options}
    windows = connection.execute(sa.select(watches.c.key, watches.c.state).where(watches.c.key.startswith(WINDOW)))
    naming = [key for key, state in windows.all() if not names.isdisjoint(_options_in(state))]
    connection.execute(sa.delete(watches).where(database.among(watches.c.key, naming)))
    connection.execute(sa.update(watches).where(watches.c.key == POSITION).values(state=watches.c.state + "0"))


def _options_in(window_state: str) -> set[str]:
    window = loads(window_state.encode())
    recent = window["values"].get("choice", [])
    in_baseline = window["baseline"]["counts"].get("choice", []) if window["baseline"] else []
    return {option[:_NAMED_BY] for option in (*recent, *in_baseline)}


def count_by_minute(database: Database, where: Where) -> list[Period]:
    seconds = decisions.c.created_at if database.is_sqlite else sa.func.floor(decisions.c.created_at)
    minute = (sa.cast(seconds, sa.BigInteger) // sa.literal_column("60", sa.Integer)).label("minute")
    query = sa.select(minute, sa.func.count()).where(*where.clauses(database)).group_by(minute).order_by(minute)
    with database.connect() as connection:
        rows = connection.execute(query)
        return [Period(minute=int(at), decisions=count, drift=None, alarm=0) for at, count in rows]


def history(database: Database, first_minute: int) -> list[Period]:
    query = sa.select(*traffic.c[Period._fields]).where(traffic.c.minute >= first_minute).order_by(traffic.c.minute)
    with database.connect() as connection:
        return [Period._make(row) for row in connection.execute(query)]


def _save(database: Database, connection: sa.Connection, changed: list[Watch]) -> None:
    insert = database.upsert(watches)
    replacing = {name: insert.excluded[name] for name in Watch._fields if name != "key"}
    statement = insert.on_conflict_do_update(index_elements=["key"], set_=replacing)
    connection.execute(statement, [watch._asdict() for watch in changed])


def _add_traffic(database: Database, connection: sa.Connection, periods: list[Period]) -> None:
    """Add to each minute's count, keep its highest readings, and drop the minutes that are too old."""
    insert = database.upsert(traffic)
    merged = {
        "decisions": traffic.c.decisions + insert.excluded.decisions,
        "drift": sa.case((traffic.c.drift > insert.excluded.drift, traffic.c.drift), else_=insert.excluded.drift),
        "alarm": sa.case((traffic.c.alarm > insert.excluded.alarm, traffic.c.alarm), else_=insert.excluded.alarm),
    }
    statement = insert.on_conflict_do_update(index_elements=["minute"], set_=merged)
    connection.execute(statement, [period._asdict() for period in periods])
    oldest_kept = periods[-1].minute - _MINUTES_KEPT
    connection.execute(sa.delete(traffic).where(traffic.c.minute < oldest_kept))
