"""Decisions that the database could not take, kept on disk until it can.

A segment is a file with a line for each decision. Its writer holds a lock on it, so a segment without a lock is
finished or orphaned, and any worker may replay it. A whole line is deleted only once the database has it.
"""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from io import BufferedReader, FileIO
from itertools import islice
from pathlib import Path
from threading import Lock

from calibrant.settings import Storage
from calibrant.store import codecs
from calibrant.store.records import Entry, new_id
from calibrant.telemetry import log

# Given entries, it commits them and returns those that the database refused.
Store = Callable[[list[Entry]], list[Entry]]

_WAITING = f".v{codecs.SPOOL_VERSION}.jsonl"
_REFUSED = f".v{codecs.SPOOL_VERSION}.refused"
_SEGMENT_BYTES = 8 << 20
_BATCH = 500


@dataclass
class Damage:
    """Records that are kept aside as `unreadable`, and places where records were `cut_short` or wiped."""

    unreadable: int = 0
    cut_short: int = 0


class Spool:
    def __init__(self, storage: Storage) -> None:
        self._folder = storage.data_dir / "spool"
        self._limit = storage.max_spool_bytes
        self._segment: FileIO | None = None
        self._lock = Lock()

    def size(self) -> int:
        total = 0
        for path in self._segments(with_refused=True):
            with suppress(FileNotFoundError):
                total += path.stat().st_size
        return total

    def append(self, entries: list[Entry]) -> bool:
        """Whether the entries are safely on disk."""
        lines = b"".join(map(codecs.encode_entry, entries))
        with self._lock:
            try:
                if self.size() + len(lines) > self._limit:
                    return False
                if self._segment is None:
                    self._segment = self._create(_WAITING)
                _write(self._segment, lines)
            except OSError:
                self._finish()
                return False
            if self._segment.tell() > _SEGMENT_BYTES:
                self._finish()
            return True

    def mentions(self, reference: str) -> bool:
        """Whether any segment, free or not, holds a decision of this ticket, or a damaged record that may be one."""
        for path in self._segments(with_refused=True):
            with suppress(FileNotFoundError), path.open("rb") as file:
                for line in file:
                    if codecs.mentions(line, reference):
                        entry = codecs.decode_entry(line)
                        if entry is None or entry.decision.reference == reference:
                            return True
        return False

    def has_work(self, *, retry_refused: bool) -> bool:
        return bool(self._segments(with_refused=retry_refused))

    def replay(self, store: Store, *, retry_refused: bool, erasing: str | None = None) -> Damage:
        """Hand every free segment to `store`. What it refuses, and what cannot be read, is set aside as it stands.

        Decisions with the reference that is being erased are dropped.
        """
        with self._lock:
            self._finish()
        damage = Damage()
        for path in self._segments(with_refused=retry_refused):
            with suppress(FileNotFoundError, BlockingIOError), path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                was_replayed_meanwhile = not os.fstat(file.fileno()).st_nlink
                if not was_replayed_meanwhile:
                    self._replay_segment(file, store, erasing, damage)
                    path.unlink()
        return damage

    def _replay_segment(self, file: BufferedReader, store: Store, erasing: str | None, damage: Damage) -> None:
        unreadable = []
        refused = []
        lines = _decoded(file, damage)
        while batch := list(islice(lines, _BATCH)):
            entries = []
            line_by_id = {}
            for line, entry in batch:
                if entry is None:
                    if erasing is None or not codecs.mentions(line, erasing):
                        unreadable.append(line)
                elif erasing is None or entry.decision.reference != erasing:
                    entries.append(entry)
                    line_by_id[entry.decision.id] = line
            if entries:
                refused += [line_by_id[entry.decision.id] for entry in store(entries)]
        if unreadable or refused:
            with self._create(_REFUSED) as aside:
                _write(aside, b"".join(refused + unreadable))
        if unreadable:
            log.error("%d spooled decisions cannot be read, and are kept in %s", len(unreadable), self._folder)
        damage.unreadable += len(unreadable)

    def _segments(self, *, with_refused: bool) -> list[Path]:
        endings = (_WAITING, _REFUSED) if with_refused else (_WAITING,)
        return sorted(path for ending in endings for path in self._folder.glob(f"*{ending}"))

    def _create(self, ending: str) -> FileIO:
        """A new segment, locked before any other worker can see it."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        hidden = self._folder / f"{new_id(time.time())}.new"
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


def _decoded(file: BufferedReader, damage: Damage) -> Iterator[tuple[bytes, Entry | None]]:
    """Each record's line, with its entry if it can be read."""
    for line in file:
        is_ended = line.endswith(b"\n")
        if is_ended and (entry := codecs.decode_entry(line)):
            yield line, entry
            continue
        records = codecs.records_in(line)
        if not is_ended and not (records and codecs.is_whole(records[-1])):
            # A crash during a write leaves such an end, and so does a disk that lost what was written.
            log.error("a decision at the end of %s was cut short", file.name)
            damage.cut_short += 1
            records = records[:-1]
        elif b"\0" in line and all(map(codecs.decode_entry, records)):
            log.error("decisions in %s were overwritten with zeros", file.name)
            damage.cut_short += 1
        yield from ((record, codecs.decode_entry(record)) for record in records)
