"""One worker's parts, wired together, and the tasks that run beside its decisions."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import NamedTuple

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from calibrant import offload
from calibrant.embedding import load_embedder
from calibrant.errors import Unavailable
from calibrant.feedback import jobs
from calibrant.feedback.unasked import Unasked
from calibrant.monitoring import drift, observed, readings
from calibrant.proxy.active import ActiveCalibration
from calibrant.proxy.finish import Finisher
from calibrant.proxy.forward import Forwarder
from calibrant.proxy.tallying import Tallier
from calibrant.settings import Settings
from calibrant.store import calibrations, watches
from calibrant.store.database import Database
from calibrant.store.log import DecisionLog
from calibrant.store.schema import migrate
from calibrant.store.spool import Spool
from calibrant.telemetry import Metrics, log
from calibrant.wire.detection import detector

_DATABASE_AWAY_SECONDS = 5
_LAST_REPLAY_SECONDS = 5
# Each chore may hang on the database and hold a thread.
_CHORE_THREADS = 16
# With many groups or much traffic, drift is read less often, so that it takes this share of a core.
_DRIFT_SHARE = 0.05
_LONGEST_REST = 60


class _Chore(NamedTuple):
    pause_seconds: float
    work: Callable[[], Awaitable[object]]


class Runtime(Collector):
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings.url)
        self.metrics = Metrics()
        embedder = load_embedder(settings.embedder)
        self.active = ActiveCalibration(self.database, settings.data_dir, embedder.name if embedder else None)
        self.spool = Spool(settings)
        self._database_seen_at = -float("inf")
        try:
            self.active.refresh()
            self._database_seen_at = time.monotonic()
        except Unavailable:
            if not self.active.restore():
                raise
        self._migrated = self.database_up
        self._log = DecisionLog(self.database, self.spool, self.metrics, reachable=self.database_up)
        self.forwarder = Forwarder(settings, self.metrics)
        self._tallier = Tallier(self.database)
        self.finisher = Finisher(settings, self.active, self._log, self.metrics, self._tallier, embedder)
        self._readings: tuple[int, list[readings.Reading]] = (0, [])
        self._name = secrets.token_hex(8)
        self._is_monitor = False
        self._drift_due_at = 0.0
        self._unasked = Unasked(self.database)
        self._chores: list[asyncio.Task[None]] = []
        detector()

    @property
    def database_up(self) -> bool:
        return time.monotonic() - self._database_seen_at < _DATABASE_AWAY_SECONDS

    @property
    def readings(self) -> list[readings.Reading]:
        """The monitor's figures for the calibration in force."""
        in_force = self.active.now
        activation, found = self._readings
        measured = found if activation == in_force.activation.id else []
        return measured + readings.on_suspensions(in_force.calibrator, in_force.suspensions)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        active = self.active.now.activation.calibration_id or 0
        yield GaugeMetricFamily("calibrant_active_calibration", "The id of the active calibration, or 0", active)
        yield GaugeMetricFamily("calibrant_database_up", "1 while the database answers", self.database_up)
        yield GaugeMetricFamily("calibrant_spool_bytes", "Decisions waiting on disk", self.spool.size())
        yield GaugeMetricFamily("calibrant_spool_limit_bytes", "The most it may hold", self.settings.max_spool_bytes)
        yield from readings.families(self.readings)

    def start(self) -> None:
        """Begin the chores in the running loop, unless they are under way. No decision may be served without them."""
        if self._chores and not self._chores[0].done():
            return
        chores = [
            _Chore(0.25, partial(asyncio.to_thread, self._follow_activation)),
            _Chore(0.5, self._recover),
            _Chore(1.0, self._tallier.store),
            _Chore(0.5, partial(asyncio.to_thread, self._read_monitor)),
            _Chore(2.0, partial(asyncio.to_thread, self._watch_drift)),
            _Chore(0.2, partial(self._watch_labels, watches.NEWEST_LABELS)),
            _Chore(2.0, partial(self._watch_labels, watches.ALL_LABELS)),
            _Chore(
                0.5, partial(asyncio.to_thread, jobs.run_next, self.database, self.settings.embedder, self.settings)
            ),
        ]
        if self.settings.recalibrate == "if-better":
            chores.append(_Chore(1.0, partial(asyncio.to_thread, self._recalibrate_unasked)))
        self._chores = [asyncio.create_task(_repeat(chore)) for chore in chores]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_CHORE_THREADS, "background"))
        self.start()
        try:
            yield
        finally:
            for task in self._chores:
                task.cancel()
            # A replica's volume may not outlive it.
            with suppress(Unavailable, TimeoutError, OSError):
                await asyncio.wait_for(self._recover(), _LAST_REPLAY_SECONDS)
                await asyncio.wait_for(self._tallier.store(), _LAST_REPLAY_SECONDS)
            await self.forwarder.close()

    def _follow_activation(self) -> None:
        if not self._migrated:
            migrate(self.database)
            self._migrated = True
            if file := self.settings.calibration:
                calibrations.add_if_new(self.database, calibrations.check(file.read_bytes(), file.name))
        self.active.refresh()
        self.database.check_writable()
        self._database_seen_at = time.monotonic()

    async def _recover(self) -> None:
        if self._migrated:
            await self._log.recover()

    def _read_monitor(self) -> None:
        activation, calibrator, _ = self.active.now
        found = readings.current(self.database, activation.id, calibrator)
        self._readings = activation.id, found
        raised = (each for each in found if each.series == "raised_audit_rate" and each.value)
        self.finisher.raised_audit_rates = {each.group: each.value for each in raised}

    def _watch_drift(self) -> None:
        self._is_monitor = watches.hold_lease(self.database, self._name)
        if self._is_monitor and time.monotonic() >= self._drift_due_at:
            start = time.thread_time()
            activation, calibrator, _ = self.active.now
            drift.step(self.database, activation, calibrator, self.readings, self.settings.audit_rate)
            self._read_monitor()
            self._drift_due_at = time.monotonic() + min((time.thread_time() - start) / _DRIFT_SHARE, _LONGEST_REST)

    async def _watch_labels(self, watch_key: str) -> None:
        start = time.monotonic()
        await asyncio.to_thread(self._observe, watch_key)
        # However many labels arrive, this takes at most half of a core.
        await asyncio.sleep(time.monotonic() - start)

    def _observe(self, watch_key: str) -> None:
        activation = self.active.now.activation
        # Before any calibration there is no promise to measure, and only a long log's report to keep ready.
        is_needed = activation.id or watch_key == watches.ALL_LABELS
        if self._is_monitor and is_needed and observed.is_stale(self.database, activation, watch_key):
            # The newest are read here: a process of its own would take longer to start than they take to read.
            work = partial(observed.refresh, self.database, activation, watch_key)
            offload.run(work, apart=watch_key == watches.ALL_LABELS)
            self.active.refresh()
            self._read_monitor()

    def _recalibrate_unasked(self) -> None:
        if self._is_monitor:
            self._unasked.step(self.active.now.activation.id)


async def _repeat(chore: _Chore) -> None:
    """Keep doing a chore whatever it raises, and log each trouble once."""
    trouble = None
    while True:
        try:
            await chore.work()
            trouble = None
        except Exception as error:
            if trouble is not type(error):
                log.warning("%s", error, exc_info=not isinstance(error, Unavailable | OSError))
            trouble = type(error)
        await asyncio.sleep(chore.pause_seconds)
