"""The calibration in force on this worker, with its suspensions."""

import os
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from pydantic import TypeAdapter

from calibrant.calibration.lookup import Calibrator, read_calibrator
from calibrant.calibration.suspensions import Suspension, under
from calibrant.errors import Invalid
from calibrant.store import calibrations, suspensions
from calibrant.store.calibrations import NEVER_ACTIVATED, Activation
from calibrant.store.database import Database
from calibrant.telemetry import log
from calibrant.wire.jsontext import dumps, loads

_SUSPENSIONS = TypeAdapter(list[Suspension])


class InForce(NamedTuple):
    """`calibrator` has the `suspensions` applied."""

    activation: Activation
    calibrator: Calibrator
    suspensions: list[Suspension]


class ActiveCalibration:
    """`now` is replaced whole, so a decision that reads it once never mixes two calibrations.

    A copy in the data dir lets a worker start while the database is away.
    """

    def __init__(self, database: Database, data_dir: Path, embedder: str | None) -> None:
        self.now = InForce(NEVER_ACTIVATED, Calibrator(), [])
        self._database = database
        self._copy = data_dir / "last-active"
        self._embedder = embedder
        self._lock = Lock()
        self._content: bytes | None = None

    def refresh(self) -> None:
        with self._lock:
            activation = calibrations.active(self._database)
            content = self._content
            calibrator = self.now.calibrator
            if content is None or activation != self.now.activation:
                stored = activation.calibration_id
                content = calibrations.content(self._database, stored) if stored else b""
                calibrator = read_calibrator(content or None)
            # Read before the calibration is in force, so that a rollback never serves a promise known to be false.
            standing = suspensions.standing(self._database, {group.digest for group in calibrator.groups.values()})
            if self._content is None or (activation, standing) != (self.now.activation, self.now.suspensions):
                self._install(activation, calibrator, standing)
                self._content = content
                self._keep_copy(content)

    def restore(self) -> bool:
        """Take up the copy, if it came from this database."""
        with suppress(OSError, ValueError, Invalid):
            head, _, content = self._copy.read_bytes().partition(b"\n")
            database, activation_id, calibration_id, activated_at, *later = loads(head)
            if database == self._database.name:
                standing = _SUSPENSIONS.validate_python(later[0] if later else [])
                activation = Activation(activation_id, calibration_id, activated_at)
                self._install(activation, read_calibrator(content or None), standing)
                return True
        return False

    def _keep_copy(self, content: bytes) -> None:
        activation = self.now.activation
        standing = _SUSPENSIONS.dump_python(self.now.suspensions, mode="json")
        head = [self._database.name, activation.id, activation.calibration_id, activation.activated_at, standing]
        with suppress(OSError):
            draft = self._copy.with_suffix(f".{os.getpid()}")
            draft.write_bytes(dumps(head) + b"\n" + content)
            draft.replace(self._copy)

    def _install(self, activation: Activation, calibrator: Calibrator, standing: list[Suspension]) -> None:
        before = self.now
        self.now = InForce(activation, under(calibrator, standing), standing)
        if activation != before.activation:
            log.info("calibration %s is active", activation.calibration_id or "none")
            for name in calibrator.embedders - {self._embedder}:
                log.warning("trust uses simpler features, since the calibration wants --embedder %s", name)
        old = {each.id: each for each in before.suspensions}
        new = {each.id: each for each in standing}
        for number in new.keys() - old.keys():
            log.warning("suspension %d stops %s: %s", number, _what(new[number]), new[number].reason)
        for number in old.keys() - new.keys():
            log.info("suspension %d no longer stops %s", number, _what(old[number]))


def _what(suspension: Suspension) -> str:
    return f"{suspension.promise or 'automation'} in {suspension.group or 'all groups'}"
