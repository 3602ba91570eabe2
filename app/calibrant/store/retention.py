"""Delete decisions by age or by reference, in batches small enough to run beside live traffic."""

import time
from typing import NamedTuple

import sqlalchemy as sa

from calibrant.store import watches
from calibrant.store.database import Database
from calibrant.store.decisions import Reader, Where, reviewed_answers
from calibrant.store.records import id_at
from calibrant.store.spool import Spool
from calibrant.store.tables import decisions, labels, questions
from calibrant.store.tables import watches as watch_table
from calibrant.store.writer import RENEW_SECONDS, Writer

_BATCH = 1000
# Lets a waiting writer take its turn.
_PAUSE_SECONDS = 0.002


class Removed(NamedTuple):
    decisions: int
    kept: int


def prune(database: Database, before: float, *, labelled: bool, audit: bool, dry_run: bool) -> Removed:
    """Delete old decisions; those with labels only if `labelled`, and those awaiting review only if `audit`."""
    has_label = sa.exists().where(labels.c.decision_id == decisions.c.id)
    awaiting = decisions.c.audit & (reviewed_answers() < decisions.c.labelable)
    spared = sa.or_(sa.false() if labelled else has_label, sa.false() if audit else awaiting)
    before = min(before, time.time())
    cursor = ""
    removed = 0
    seen = 0
    while True:
        old = sa.select(decisions.c.id).where(decisions.c.id > cursor, decisions.c.id < id_at(before))
        with database.connect() as connection:
            ids = connection.scalars(old.order_by(decisions.c.id).limit(_BATCH)).all()
        if not ids:
            break
        in_batch = (decisions.c.id >= ids[0]) & (decisions.c.id <= ids[-1])
        removed += _delete(database, in_batch & ~spared, dry_run)
        cursor = ids[-1]
        seen += len(ids)
        time.sleep(_PAUSE_SECONDS)
    if not dry_run:
        _forget_questions(database, before)
    return Removed(removed, seen - removed)


def erase(database: Database, spool: Spool, reference: str, *, dry_run: bool) -> int:
    """Delete every decision with a reference, and their labels. The spool is emptied first, lest it bring one back."""
    if not dry_run:
        writer = Writer(database)
        spool.replay(lambda entries: writer.store(writer.missing(entries)), retry_refused=True, erasing=reference)
    removed = _delete(database, decisions.c.reference == reference, dry_run)
    if database.is_sqlite and not dry_run:
        # The write-ahead log still holds the erased pages.
        with database.turn(), database.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    return removed


def _delete(database: Database, doomed: sa.ColumnElement[bool], dry_run: bool) -> int:
    with database.connect() if dry_run else database.transaction("labels") as connection:
        ids = connection.scalars(sa.select(decisions.c.id).where(doomed)).all()
        if dry_run:
            return len(ids)
        for start in range(0, len(ids), _BATCH):
            part = ids[start : start + _BATCH]
            connection.execute(sa.delete(decisions).where(database.among(decisions.c.id, part)))
            if connection.execute(sa.delete(labels).where(database.among(labels.c.decision_id, part))).rowcount:
                on_labels = watch_table.c.key.in_([watches.NEWEST_LABELS, watches.ALL_LABELS])
                connection.execute(sa.delete(watch_table).where(on_labels))
    return len(ids)


def _forget_questions(database: Database, before: float) -> None:
    """Delete the wording of questions that only deleted decisions asked."""
    stale = questions.c.last_seen < before - 2 * RENEW_SECONDS
    with database.connect() as connection:
        unused = set(connection.scalars(sa.select(questions.c.key).where(stale)))
    if not unused:
        return
    for logged in Reader(database, with_labels=False).scan(Where(until=before)):
        unused.difference_update(answer.question.key for _, answer in logged.labelable())
    keys = sorted(unused)
    for start in range(0, len(keys), _BATCH):
        with database.transaction("questions") as connection:
            connection.execute(sa.delete(questions).where(stale, questions.c.key.in_(keys[start : start + _BATCH])))
