"""Put decisions in the database, each exactly once."""

import time
from collections.abc import Collection

import sqlalchemy as sa

from calibrant.store import tables
from calibrant.store.database import Database, Refused
from calibrant.store.records import Entry
from calibrant.telemetry import log
from calibrant.wire.jsontext import dumps
from calibrant.wire.questions import Question

# A question in use is stored again this often, which tells `prune` to keep it. An erasure waits twice as long.
RENEW_SECONDS = 1
_MOST_KNOWN = 50_000


class Writer:
    """For one thread. Raises Unavailable when the database is away."""

    def __init__(self, database: Database, *, keep_connection: bool = False) -> None:
        self._database = database
        self._keep_connection = keep_connection
        # The keys of the questions that are stored and were renewed lately.
        self._known: set[str] = set()
        self._known_since = 0.0

    def store(self, entries: list[Entry]) -> list[Entry]:
        """Commit new entries, and return those that the database refuses."""
        try:
            self._insert(entries)
        except Refused as error:
            if len(entries) > 1:
                # Halving finds the refused entries, and commits the others.
                half = len(entries) // 2
                return self.store(entries[:half]) + self.store(entries[half:])
            log.error("decision %s: %s", entries[0].decision.id, error)
            return self.missing(entries)
        return []

    def missing(self, entries: list[Entry]) -> list[Entry]:
        """Those that are not stored yet."""
        wanted = self._database.among(tables.decisions.c.id, (entry.decision.id for entry in entries))
        try:
            with self._database.connect() as connection:
                stored = set(connection.scalars(sa.select(tables.decisions.c.id).where(wanted)))
        except Refused:
            return entries
        return [entry for entry in entries if entry.decision.id not in stored]

    def _insert(self, entries: list[Entry]) -> None:
        now = time.time()
        if abs(now - self._known_since) > RENEW_SECONDS or len(self._known) > _MOST_KNOWN:
            self._known = set()
            self._known_since = now
        known = self._known
        self._known = set()  # Forgotten if this fails: the database may come back restored.
        asked = {question.key: question for entry in entries for question in entry.questions}
        self._store_questions([question for key, question in asked.items() if key not in known])
        with self._database.turn(), self._database.bare(keep=self._keep_connection) as connection:
            self._database.append(connection, tables.decisions.name, [entry.decision for entry in entries])
        if time.time() - self._known_since > 2 * RENEW_SECONDS:
            # That took so long that an erasure may have found them unused.
            self._store_questions(asked.values())
        known.update(asked)
        self._known = known

    def _store_questions(self, questions: Collection[Question]) -> None:
        if not questions:
            return
        now = time.time()
        rows = [
            {
                "key": question.key,
                "type": question.type,
                "options": dumps(question.options).decode(),
                "levels": question.ordered,  # The column's name for a score's number of steps.
                "wording": question.wording,
                "last_seen": now,
            }
            for question in questions
        ]
        insert = self._database.upsert(tables.questions)
        renew = insert.on_conflict_do_update(index_elements=["key"], set_={"last_seen": insert.excluded.last_seen})
        with self._database.transaction("questions") as connection:
            connection.execute(renew, rows)
