"""The calibration in force on this worker."""

import os
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from calibrant.calibration.lookup import Calibrator, read_calibrator
from calibrant.errors import Invalid
from calibrant.store import calibrations
from calibrant.store.calibrations import NEVER_ACTIVATED, Activation
from calibrant.store.database import Database
from calibrant.telemetry import log
from calibrant.wire.jsontext import dumps, loads


class InForce(NamedTuple):
    activation: Activation
    calibrator: Calibrator


class ActiveCalibration:
    """`now` is replaced whole, so a decision that reads it once never mixes two calibrations.

    A copy in the data dir lets a worker start while the database is away.
    """

    def __init__(self, database: Database, data_dir: Path, embedder: str | None) -> None:
        self.now = InForce(NEVER_ACTIVATED, Calibrator())
        self._database = database
        self._copy = data_dir / "last-active"
        self._embedder = embedder
        self._lock = Lock()
        self._loaded = False

    def refresh(self) -> None:
        with self._lock:
            activation = calibrations.active(self._database)
            if self._loaded and activation == self.now.activation:
                return
            stored = activation.calibration_id
            content = calibrations.content(self._database, stored) if stored else b""
            self._install(activation, content)
            self._loaded = True
            with suppress(OSError):
                draft = self._copy.with_suffix(f".{os.getpid()}")
                head = [self._database.name, activation.id, activation.calibration_id, activation.activated_at]
                draft.write_bytes(dumps(head) + b"\n" + content)
                draft.replace(self._copy)

    def restore(self) -> bool:
        """Take up the copy, if it came from this database."""
        with suppress(OSError, ValueError, Invalid):
            head, _, content = self._copy.read_bytes().partition(b"\n")
            database, activation_id, calibration_id, activated_at, *_ = loads(head)
            if database == self._database.name:
                self._install(Activation(activation_id, calibration_id, activated_at), content)
                return True
        return False

    def _install(self, activation: Activation, content: bytes) -> None:
        self.now = InForce(activation, read_calibrator(content or None))
        if content:
            log.info("calibration %d is active", activation.calibration_id)
        for name in self.now.calibrator.embedders - {self._embedder}:
            log.warning("trust uses simpler features, since the calibration wants --embedder %s", name)
