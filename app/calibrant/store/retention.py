"""Delete decisions by age, in batches small enough to run beside live traffic."""

import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import sqlalchemy as sa

from calibrant.store import watches
from calibrant.store.database import Database, DiskFull
from calibrant.store.decisions import Reader, Where, reviewed_answers
from calibrant.store.records import id_at
from calibrant.store.tables import decisions, labels, questions, reasked
from calibrant.store.tables import watches as watch_table
from calibrant.store.writer import RENEW_SECONDS

_BATCH = 1000
# Lets a waiting writer take its turn.
_PAUSE_SECONDS = 0.002
_IDLE_SECONDS = 5
_TERMINAL_STOPS = (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)


class Removed(NamedTuple):
    decisions: int
    kept: int


def prune(database: Database, before: float, *, labelled: bool, audit: bool, dry_run: bool) -> Removed:
    """Delete old decisions; those with labels only if `labelled`, and those awaiting review only if `audit`."""
    has_label = sa.exists().where(labels.c.decision_id == decisions.c.id)
    awaiting = decisions.c.audit & (reviewed_answers() < decisions.c.labelable)
    spared = sa.or_(sa.false() if labelled else has_label, sa.false() if audit else awaiting)
    before = min(before, time.time())
    if not dry_run:
        # While there is still room to do so, on a disk that is nearly full.
        database.empty_journal(0)
    cursor = ""
    removed = 0
    seen = 0
    batch = _BATCH
    while True:
        old = sa.select(decisions.c.id).where(decisions.c.id > cursor, decisions.c.id < id_at(before))
        with database.connect() as connection:
            ids = connection.scalars(old.order_by(decisions.c.id).limit(batch)).all()
        if not ids:
            break
        in_batch = (decisions.c.id >= ids[0]) & (decisions.c.id <= ids[-1])
        try:
            removed += _delete(database, in_batch & ~spared, dry_run)
        except DiskFull:
            if batch == 1:
                raise
            # What is deleted goes through the journal first.
            database.empty_journal(_IDLE_SECONDS)
            batch //= 2
            continue
        if batch < _BATCH:
            database.empty_journal(0)
        cursor = ids[-1]
        seen += len(ids)
        time.sleep(_PAUSE_SECONDS)
    if not dry_run:
        _forget_questions(database, before)
    return Removed(removed, seen - removed)


@contextmanager
def deleting(database: Database) -> Iterator[sa.Connection]:
    """A transaction that labels and decisions may wait for. So Ctrl-Z takes effect only after it."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _TERMINAL_STOPS)
    try:
        with database.transaction("labels", idle_seconds=_IDLE_SECONDS) as connection:
            yield connection
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def delete_decisions(database: Database, connection: sa.Connection, ids: Sequence[str]) -> None:
    for start in range(0, len(ids), _BATCH):
        part = ids[start : start + _BATCH]
        connection.execute(sa.delete(decisions).where(database.among(decisions.c.id, part)))
        connection.execute(sa.delete(reasked).where(database.among(reasked.c.decision_id, part)))
        if connection.execute(sa.delete(labels).where(database.among(labels.c.decision_id, part))).rowcount:
            on_labels = watch_table.c.key.in_(watches.ON_LABELS)
            connection.execute(sa.delete(watch_table).where(on_labels))


def _delete(database: Database, doomed: sa.ColumnElement[bool], dry_run: bool) -> int:
    with database.connect() if dry_run else deleting(database) as connection:
        ids = connection.scalars(sa.select(decisions.c.id).where(doomed)).all()
        if not dry_run:
            delete_decisions(database, connection, ids)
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
