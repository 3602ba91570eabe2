"""`serve --recalibrate if-better`: queue a job whenever enough labels have arrived."""

import time

from calibrant.feedback.job_records import Recalibration
from calibrant.feedback.jobs import enqueue
from calibrant.store import jobs, labels, watches
from calibrant.store.database import Database
from calibrant.store.watches import RECALIBRATED, Watch
from calibrant.telemetry import log

# Choices. A job waits for this many new labels, or this share of those that came before, up to a limit.
_FEWEST_NEW = 20
_NEW_SHARE = 0.05
_ENOUGH_NEW = 1000
# It also waits this many times as long as the last one took, so that jobs never take more than a fraction of a core.
_RESTS = 4


class Unasked:
    """For the worker that is the monitor."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._busy_since: float | None = None
        self._resting_until = 0.0
        self._seen_last = 0

    def step(self, activation: int) -> None:
        now = time.monotonic()
        if jobs.is_any_unfinished(self._database):
            self._busy_since = self._busy_since or now
            return
        if self._busy_since:
            self._resting_until = now + _RESTS * (now - self._busy_since)
            self._busy_since = None
        first, last = labels.version(self._database)
        watch = watches.load(self._database, [RECALIBRATED]).get(RECALIBRATED)
        new = last - (int(watch.state) if watch else max(first - 1, 0))
        needed = min(max(_FEWEST_NEW, _NEW_SHARE * (last - first - new)), _ENOUGH_NEW)
        # An upload that is still being stored is let finish, unless labels never pause.
        is_arriving = last != self._seen_last and new < 2 * _ENOUGH_NEW
        self._seen_last = last
        if new < needed or is_arriving or now < self._resting_until:
            return
        job = enqueue(self._database, Recalibration(activate="if-better"))
        watches.save(self._database, Watch(RECALIBRATED, activation, "[]", str(last)))
        log.info("recalibration %d is queued, since %d labels are new", job, new)
