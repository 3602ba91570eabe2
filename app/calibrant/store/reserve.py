"""Disk space that is set aside for `prune`, since SQLite must write in order to delete."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from calibrant.settings import MIB, Storage
from calibrant.store.database import Database

_SIZE = 8 * MIB


def set_aside(storage: Storage) -> None:
    """As far as there is room."""
    file = _file(storage)
    if file and not file.exists() and shutil.disk_usage(file.parent).free > _SIZE:
        with suppress(OSError):
            file.write_bytes(bytes(_SIZE))


@contextmanager
def drawn_on(storage: Storage) -> Iterator[None]:
    """Give the space back to a disk that is short of it, for the time being."""
    file = _file(storage)
    if not (file and file.exists() and shutil.disk_usage(file.parent).free < _SIZE):
        yield
        return
    file.unlink()
    try:
        yield
    finally:
        room = min(_SIZE, shutil.disk_usage(file.parent).free - MIB)
        with suppress(OSError):
            file.write_bytes(bytes(max(room, 0)))


def _file(storage: Storage) -> Path | None:
    path = Database(storage.url).path
    return path and path.with_name(f"{path.name}-reserve")
