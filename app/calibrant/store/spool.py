"""Decisions that the database could not take, kept on disk until it can.

A segment is a file of JSON lines, each [decision, questions]. Its writer holds a lock on it, so a segment without a
lock is finished or orphaned, and any worker may replay it.
"""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BufferedReader, FileIO
from operator import attrgetter
from pathlib import Path
from threading import Lock

from calibrant.settings import Storage
from calibrant.store.records import Decision, Entry, new_id
from calibrant.telemetry import log
from calibrant.wire.jsontext import dumps, loads
from calibrant.wire.questions import Question

_WAITING, _REFUSED = ".v1.jsonl", ".v1.refused"
_SEGMENT_BYTES = 8 << 20
_BATCH = 500
_QUESTION_FIELDS = attrgetter("key", "type", "options", "ordered", "wording")


class Spool:
    def __init__(self, storage: Storage) -> None:
        self._folder, self._limit = storage.data_dir / "spool", storage.max_spool_bytes
        self._segment: FileIO | None = None
        self._lock = Lock()

    def size(self) -> int:
        total = 0
        for path in self._segments(_WAITING, _REFUSED):
            with suppress(FileNotFoundError):
                total += path.stat().st_size
        return total

    def append(self, entries: list[Entry]) -> bool:
        """Whether the entries are safely on disk."""
        lines = b"".join(map(_line, entries))
        with self._lock:
            try:
                if self.size() + len(lines) > self._limit:
                    return False
                segment = self._segment = self._segment or self._create(_WAITING)
                _write(segment, lines)
            except OSError:
                self._finish()
                return False
            if segment.tell() > _SEGMENT_BYTES:
                self._finish()
            return True

    def has_work(self, *, retry_refused: bool) -> bool:
        return bool(self._segments(_WAITING, *[_REFUSED] * retry_refused))

    def replay(self, store: Callable[[list[Entry]], list[Entry]], *, retry_refused: bool) -> None:
        """Hand every free segment to `store`, which returns what the database refused. That is set aside."""
        with self._lock:
            self._finish()
        for path in self._segments(_WAITING, *[_REFUSED] * retry_refused):
            with suppress(FileNotFoundError, BlockingIOError), path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if not os.fstat(file.fileno()).st_nlink:
                    continue
                if refused := [entry for batch in _batches(file) for entry in store(batch)]:
                    with self._create(_REFUSED) as aside:
                        _write(aside, b"".join(map(_line, refused)))
                path.unlink()

    def _segments(self, *endings: str) -> list[Path]:
        return sorted(path for ending in endings for path in self._folder.glob(f"*{ending}"))

    def _create(self, ending: str) -> FileIO:
        """A new segment, locked before any other worker can see it."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        hidden = self._folder / f"{new_id()[0]}.new"
        file = FileIO(hidden, "xb")
        fcntl.flock(file, fcntl.LOCK_EX)
        hidden.rename(hidden.with_suffix(ending))
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
        return file

    def _finish(self) -> None:
        if self._segment:
            self._segment.close()
            self._segment = None


def _write(file: FileIO, lines: bytes) -> None:
    """All of the lines or none."""
    start = file.tell()
    try:
        if file.write(lines) != len(lines):
            raise OSError("the disk is full")
        os.fsync(file.fileno())
    except OSError:
        file.truncate(start)
        if not start:
            Path(file.name).with_suffix(_WAITING).unlink(missing_ok=True)
        raise


def _line(entry: Entry) -> bytes:
    return dumps([tuple(entry.decision), [_QUESTION_FIELDS(question) for question in entry.questions]]) + b"\n"


def _batches(file: BufferedReader) -> Iterator[list[Entry]]:
    batch = []
    for line in file:
        try:
            decision, questions = loads(line)
            asked = [Question(key, kind, tuple(options), *rest) for key, kind, options, *rest in questions]
            batch.append(Entry(Decision(*decision), asked))
        except (ValueError, TypeError):
            # Only a write that was cut short leaves such a line, and no caller was given its id.
            log.warning("skipped an unfinished line in %s", file.name)
        if len(batch) == _BATCH:
            yield batch
            batch = []
    if batch:
        yield batch
