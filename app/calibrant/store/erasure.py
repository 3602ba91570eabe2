"""Erase a ticket: its decisions and labels, and every other trace of them. It succeeds whole, or says what is left."""

import time
from collections.abc import Collection
from hashlib import sha256

import sqlalchemy as sa

from calibrant.errors import Unavailable
from calibrant.store import watches
from calibrant.store.database import Database
from calibrant.store.decisions import Reader, Where, count
from calibrant.store.records import Entry
from calibrant.store.retention import delete_decisions, deleting
from calibrant.store.spool import Spool
from calibrant.store.tables import decisions, erasures, questions
from calibrant.store.writer import RENEW_SECONDS, Writer
from calibrant.wire.jsontext import dumps
from calibrant.wire.questions import Question

_PATIENCE_SECONDS = 5
_PAUSE_SECONDS = 0.1
# Replicas' clocks may differ by this much.
_CLOCK_SECONDS = 1


def erase(database: Database, spool: Spool, reference: str, *, dry_run: bool) -> int:
    """Returns how many decisions were in the database."""
    if dry_run:
        return count(database, Where(reference=reference))
    _remember(database, reference)
    is_spooled = not _clear_spool(database, spool, reference)
    removed = 0
    # A question in use is waited for, and more of the ticket may arrive meanwhile.
    while found := _erase_where(database, Where(reference=reference)):
        removed += found
    if is_spooled:
        raise Unavailable(
            "a running service still holds this ticket in its spool; run this again once calibrant_spool_bytes is 0"
        )
    if not database.empty_journal(_PATIENCE_SECONDS):
        raise Unavailable(
            f"the ticket is deleted, but its text stays in {database.path}-wal while another program is reading the "
            "database; close that program and run this again"
        )
    return removed


def replay(database: Database, writer: Writer, entries: list[Entry]) -> list[Entry]:
    """Store spooled decisions, but for those of a ticket that was erased since. Returns those that were refused."""
    erased = _erased_among(database, entries)
    wanted = [entry for entry in entries if entry.decision.id not in erased]
    refused = writer.store(wanted) if wanted else []
    erased_meanwhile = _erased_among(database, wanted)
    if erased_meanwhile:
        _erase_where(database, Where(ids=erased_meanwhile))
    return [entry for entry in refused if entry.decision.id not in erased_meanwhile]


def _digest(reference: str) -> str:
    return sha256(reference.encode()).hexdigest()


def _remember(database: Database, reference: str) -> None:
    with deleting(database) as connection:
        erased = {"erased_at": database.now(connection)}
        insert = database.upsert(erasures).values(digest=_digest(reference), **erased)
        connection.execute(insert.on_conflict_do_update(index_elements=["digest"], set_=erased))


def _erased_among(database: Database, entries: list[Entry]) -> set[str]:
    """The ids of those that were made before their ticket's erasure."""
    digests = [(entry.decision, _digest(entry.decision.reference)) for entry in entries if entry.decision.reference]
    if not digests:
        return set()
    query = sa.select(erasures).where(database.among(erasures.c.digest, (digest for _, digest in digests)))
    with database.connect() as connection:
        erased_until = {row.digest: row.erased_at + _CLOCK_SECONDS for row in connection.execute(query)}
    return {each.id for each, digest in digests if digest in erased_until and each.created_at <= erased_until[digest]}


def _clear_spool(database: Database, spool: Spool, reference: str) -> bool:
    """A segment that a service is writing cannot be touched, and is soon finished once the database answers."""
    writer = Writer(database)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while spool.mentions(reference):
        if time.monotonic() > deadline:
            return False
        spool.replay(
            lambda found: replay(database, writer, writer.missing(found)), retry_refused=True, erasing=reference
        )
        time.sleep(_PAUSE_SECONDS)
    return True


def _erase_where(database: Database, where: Where) -> int:
    ids = []
    asked: set[Question] = set()
    for logged in Reader(database, with_labels=False).scan(where):
        ids.append(logged.decision.id)
        asked.update(answer.question for _, answer in logged.labelable())
    if not ids:
        return 0
    last_seen = _theirs_alone(database, asked, ids)
    with deleting(database) as connection:
        delete_decisions(database, connection, ids)
        for question, moment in last_seen.items():
            connection.execute(
                sa.delete(questions).where(questions.c.key == question.key, questions.c.last_seen == moment)
            )
        options = {option for question in last_seen for option in question.options}
        watches.forget(database, connection, [option for option in options if not _is_offered(connection, option)])
    return len(ids)


def _theirs_alone(database: Database, asked: Collection[Question], ids: list[str]) -> dict[Question, float]:
    """The questions that no other decision asked, each with when a writer last stored it."""
    alone = _unshared(database, asked, ids)
    if any(time.time() - moment < 2 * RENEW_SECONDS for moment in alone.values()):
        # Until then a writer may take it for stored, and log a decision that needs it.
        time.sleep(2 * RENEW_SECONDS)
        return dict(_unshared(database, alone, ids).items() & alone.items())
    return alone


def _unshared(database: Database, asked: Collection[Question], ids: list[str]) -> dict[Question, float]:
    found = {}
    others = sa.select(decisions.c.id).where(~database.among(decisions.c.id, ids))
    for question in asked:
        asking = others.where(decisions.c.answers.contains(f'"{question.key}"', autoescape=True))
        with database.connect() as connection:
            moment = connection.scalar(sa.select(questions.c.last_seen).where(questions.c.key == question.key))
            if moment is not None and connection.scalar(asking.order_by(decisions.c.id.desc()).limit(1)) is None:
                found[question] = moment
    return found


def _is_offered(connection: sa.Connection, option: str) -> bool:
    # Not LIKE, whose patterns SQLite limits in length.
    offering = sa.func.replace(questions.c.options, dumps(option).decode(), "") != questions.c.options
    return connection.scalar(sa.select(questions.c.key).where(offering).limit(1)) is not None
