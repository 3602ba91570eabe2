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
    if file is None:
        return
    with suppress(OSError), file.open("ab") as reserve:
        room = shutil.disk_usage(file.parent).free - MIB
        reserve.write(bytes(max(min(_SIZE - reserve.tell(), room), 0)))


@contextmanager
def drawn_on(storage: Storage) -> Iterator[None]:
    """Give the space back to a disk that is short of it, for the time being."""
    file = _file(storage)
    if not (file and file.exists()):
        yield
        return
    if shutil.disk_usage(file.parent).free < _SIZE:
        file.unlink()
    try:
        yield
    finally:
        set_aside(storage)


def _file(storage: Storage) -> Path | None:
    path = Database(storage.url).path
    return path and path.with_name(f"{path.name}-reserve")
