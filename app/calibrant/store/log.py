"""The durable log: a batch of decisions is on disk, in the database or the spool, before their replies leave."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from threading import Thread
from typing import TypeAlias

from calibrant.store import erasure
from calibrant.store.database import Database
from calibrant.store.records import Entry
from calibrant.store.spool import Spool
from calibrant.store.writer import Writer
from calibrant.telemetry import Metrics, log

COMMIT_SECONDS = 0.25
# What a batch is given even if it has already queued for most of that.
_LEAST_SECONDS = 0.1
_RETRY_REFUSED_SECONDS = 60

# The entries that the database refused, or why it took none.
_Outcome: TypeAlias = asyncio.Future[list[Entry] | str]


class DecisionLog:
    def __init__(self, database: Database, spool: Spool, metrics: Metrics, *, reachable: bool) -> None:
        self._database = database
        self._spool = spool
        self._metrics = metrics
        self._replayer = Writer(database)
        self._commits: SimpleQueue[tuple[list[Entry], _Outcome]] = SimpleQueue()
        self._committing = False
        Thread(target=self._commit_forever, name="log", daemon=True).start()
        # Its own, since a hung database may hold every shared one.
        self._spool_thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="spool")
        # Whether batches go to the database, rather than straight to the spool.
        self._direct = reachable
        self._losing = False
        self._refused_tried_at = -float("inf")

    async def write(self, entries: list[Entry], waiting_since: float) -> set[str]:
        """Commit or spool a batch, one at a time. Returns the ids that could be written nowhere."""
        if self._direct:
            entries = await self._commit_in_time(entries, waiting_since)
        if not entries:
            return set()
        spooled = await asyncio.get_running_loop().run_in_executor(self._spool_thread, self._spool.append, entries)
        self._metrics.logged("spooled" if spooled else "lost").inc(len(entries))
        if not spooled and not self._losing:
            log.error("neither the database nor the spool takes decisions; free disk space or restore the database")
        self._losing = not spooled
        return set() if spooled else {entry.decision.id for entry in entries}

    async def recover(self) -> None:
        """Go back to the database once it takes writes, and replay the spool. Raises Unavailable until then."""
        if not self._direct:
            if self._committing:
                return
            await asyncio.to_thread(self._probe)
            self._direct = True
            log.info("the database takes decisions again")
        retry_refused = time.monotonic() - self._refused_tried_at > _RETRY_REFUSED_SECONDS
        if self._spool.has_work(retry_refused=retry_refused):
            damage = await asyncio.to_thread(self._spool.replay, self._replay, retry_refused=retry_refused)
            self._metrics.logged("refused").inc(damage.unreadable)
            self._metrics.logged("lost").inc(damage.cut_short)
        if retry_refused:
            self._refused_tried_at = time.monotonic()

    async def _commit_in_time(self, entries: list[Entry], waiting_since: float) -> list[Entry]:
        """Returns the entries that are not known to be committed."""
        loop = asyncio.get_running_loop()
        start = time.monotonic()
        outcome: _Outcome = loop.create_future()
        self._committing = True
        self._commits.put((entries, outcome))
        patience = max(waiting_since + COMMIT_SECONDS - start, _LEAST_SECONDS)
        timer = loop.call_later(patience, _settle, outcome, "the database is slow")
        result = await outcome
        timer.cancel()
        if isinstance(result, str):
            log.warning("spooling decisions: %s", result)
            self._direct = False
            return entries
        refused = result
        self._metrics.commits.observe(time.monotonic() - start)
        self._metrics.logged("committed").inc(len(entries) - len(refused))
        return refused

    def _commit_forever(self) -> None:
        """In a thread of its own, which keeps its connection and is reached by a plain queue."""
        writer = Writer(self._database, keep_connection=True)
        while True:
            entries, outcome = self._commits.get()
            try:
                result: list[Entry] | str = writer.store(entries)
            except Exception as error:
                result = str(error)
            self._committing = False
            outcome.get_loop().call_soon_threadsafe(_settle, outcome, result)

    def _probe(self) -> None:
        self._database.check_writable()
        with self._database.transaction("probe"):
            pass

    def _replay(self, entries: list[Entry]) -> list[Entry]:
        missing = self._replayer.missing(entries)
        refused = erasure.replay(self._database, self._replayer, missing)
        self._metrics.logged("replayed").inc(len(missing) - len(refused))
        self._metrics.logged("refused").inc(len(refused))
        return refused


def _settle(outcome: _Outcome, result: list[Entry] | str) -> None:
    if not outcome.done():
        outcome.set_result(result)
