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
    calibration: Calibrator


class ActiveCalibration:
    """`now` is replaced whole, so a decision that reads it once never mixes two calibrations.

    A copy in the data dir lets a worker start while the database is away.
    """

    def __init__(self, database: Database, data_dir: Path, embedder: str | None) -> None:
        self.now = InForce(NEVER_ACTIVATED, Calibrator())
        self._database, self._copy, self._embedder = database, data_dir / "last-active", embedder
        self._lock = Lock()
        self._loaded = False

    def refresh(self) -> None:
        with self._lock:
            activation = calibrations.active(self._database)
            if self._loaded and activation == self.now.activation:
                return
            content = (
                calibrations.content(self._database, activation.calibration_id) if activation.calibration_id else b""
            )
            self._install(activation, content)
            self._loaded = True
            with suppress(OSError):
                draft = self._copy.with_suffix(f".{os.getpid()}")
                draft.write_bytes(dumps([self._database.name, *activation]) + b"\n" + content)
                draft.replace(self._copy)

    def restore(self) -> bool:
        """Take up the copy, if it came from this database."""
        with suppress(OSError, ValueError, Invalid):
            head, _, content = self._copy.read_bytes().partition(b"\n")
            name, *activation = loads(head)
            if name == self._database.name:
                self._install(Activation(*activation), content)
                return True
        return False

    def _install(self, activation: Activation, content: bytes) -> None:
        self.now = InForce(activation, read_calibrator(content or None))
        if content:
            log.info("calibration %d is active", activation.calibration_id)
        for name in self.now.calibration.embedders - {self._embedder}:
            log.warning("trust uses simpler features, since the calibration wants --embedder %s", name)
