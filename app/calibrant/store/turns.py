"""Take turns at being SQLite's one writer, where SQLite itself would sleep for long between its tries."""

import fcntl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

from calibrant.errors import Unavailable

_PATIENCE_SECONDS = 10
# Shorter than the pause that a long task makes between its turns.
_FIRST_PAUSE_SECONDS = 0.0003
# Later pauses are this share of the wait so far.
_PAUSE_SHARE = 0.01


class Turns:
    def __init__(self, database: Path) -> None:
        self._database = database
        self._thread = threading.local()

    @contextmanager
    def take(self) -> Iterator[None]:
        file = self._own_file()
        self._wait_for(file)
        try:
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)

    def _own_file(self) -> FileIO:
        """Each thread opens the file for itself, since a lock belongs to an open file."""
        if not hasattr(self._thread, "file"):
            try:
                self._thread.file = FileIO(self._database.with_name(f"{self._database.name}-turn"), "ab")
            except OSError as error:
                raise Unavailable(
                    f"cannot write beside {self._database} ({error.strerror}); check the folder"
                ) from None
        file: FileIO = self._thread.file
        return file

    def _wait_for(self, file: FileIO) -> None:
        start = time.monotonic()
        while (waited := time.monotonic() - start) < _PATIENCE_SECONDS:
            with suppress(BlockingIOError):
                return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            time.sleep(max(_FIRST_PAUSE_SECONDS, _PAUSE_SHARE * waited))
        raise Unavailable(
            f"another process has kept {self._database} locked for {_PATIENCE_SECONDS} s; "
            "if a `calibrant` command is stopped, resume or end it"
        )
