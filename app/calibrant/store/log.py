"""The durable log: a decision is on disk before its reply leaves, and concurrent decisions share one commit."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

from calibrant.store.database import Database
from calibrant.store.records import Entry
from calibrant.store.spool import Spool
from calibrant.store.writer import Writer
from calibrant.telemetry import Metrics, log

COMMIT_SECONDS = 0.25
# What a batch is given even if it has already queued for most of that.
_LEAST_SECONDS = 0.1
_RETRY_REFUSED_SECONDS = 60


class DecisionLog:
    def __init__(self, database: Database, spool: Spool, metrics: Metrics, *, reachable: bool) -> None:
        self._database, self._spool, self._metrics = database, spool, metrics
        self._live, self._replayer = Writer(database), Writer(database)
        # A hung database holds one of these threads, and the spool needs the other.
        self._threads = ThreadPoolExecutor(2, "log")
        self._waiting: list[tuple[Entry, asyncio.Future[bool]]] = []
        self._waiting_since = 0.0
        self._arrived = asyncio.Event()
        self._commit: asyncio.Future[list[Entry]] | None = None
        self._direct = reachable
        self._losing = False
        self._refused_tried_at = -float("inf")

    def write(self, entry: Entry) -> asyncio.Future[bool]:
        """Resolves to whether the entry is safe, in the database or the spool."""
        if not self._waiting:
            self._waiting_since = time.monotonic()
            self._arrived.set()
        done: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting.append((entry, done))
        return done

    async def run(self) -> None:
        while True:
            await self._arrived.wait()
            self._arrived.clear()
            batch, self._waiting = self._waiting, []
            lost = await self._keep([entry for entry, _ in batch])
            for entry, done in batch:
                if not done.done():
                    done.set_result(entry.decision.id not in lost)

    async def recover(self) -> None:
        """Go back to the database once it takes writes, and replay the spool. Raises Unavailable until then."""
        if not self._direct:
            if self._commit and not self._commit.done():
                return
            await asyncio.to_thread(self._probe)
            self._direct = True
            log.info("the database takes decisions again")
        retry_refused = time.monotonic() - self._refused_tried_at > _RETRY_REFUSED_SECONDS
        if self._spool.has_work(retry_refused=retry_refused):
            await asyncio.to_thread(self._spool.replay, self._replay, retry_refused=retry_refused)
        if retry_refused:
            self._refused_tried_at = time.monotonic()

    async def _keep(self, entries: list[Entry]) -> set[str]:
        """Returns the ids that could be written nowhere."""
        if self._direct:
            entries = await self._commit_in_time(entries)
        if not entries:
            return set()
        spooled = await asyncio.get_running_loop().run_in_executor(self._threads, self._spool.append, entries)
        self._metrics.logged("spooled" if spooled else "lost").inc(len(entries))
        if not spooled and not self._losing:
            log.error("neither the database nor the spool takes decisions; free disk space or restore the database")
        self._losing = not spooled
        return set() if spooled else {entry.decision.id for entry in entries}

    async def _commit_in_time(self, entries: list[Entry]) -> list[Entry]:
        """Returns the entries that are not known to be committed."""
        start = time.monotonic()
        commit = self._commit = asyncio.get_running_loop().run_in_executor(self._threads, self._live.store, entries)
        await asyncio.wait([commit], timeout=max(self._waiting_since + COMMIT_SECONDS - start, _LEAST_SECONDS))
        if not commit.done() or commit.exception():
            log.warning("spooling decisions: %s", commit.exception() if commit.done() else "the database is slow")
            commit.add_done_callback(asyncio.Future.exception)
            self._direct = False
            return entries
        refused = commit.result()
        self._metrics.commits.observe(time.monotonic() - start)
        self._metrics.logged("committed").inc(len(entries) - len(refused))
        return refused

    def _probe(self) -> None:
        with self._database.transaction("probe"):
            pass

    def _replay(self, entries: list[Entry]) -> list[Entry]:
        missing = self._replayer.missing(entries)
        refused = self._replayer.store(missing)
        self._metrics.logged("replayed").inc(len(missing) - len(refused))
        self._metrics.logged("refused").inc(len(refused))
        return refused
