"""Where asked answers are kept, so that none is paid for twice."""

import os
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import IO, NamedTuple

from calibrant.rows.row import Row
from calibrant.wire.jsontext import Json, dumps, loads

_REASKING = "reasking"


class Asked(NamedTuple):
    """`response` is None where the reply was lost."""

    response: Json | None
    seconds: float | None = None


class Kept(ABC):
    """Answers by the key of their request."""

    @abstractmethod
    def __contains__(self, key: str) -> bool: ...

    @abstractmethod
    def get(self, key: str) -> Asked: ...

    @abstractmethod
    def add(self, key: str, asked: Asked) -> None: ...

    def begin(self, key: str, row: Row) -> None:
        """The request is about to be sent."""
        return

    def abandon(self, key: str) -> None:
        """The request failed, and may be sent again."""
        return


class KeptInFile(Kept):
    """JSON lines of a key and a response. `places` says where in the file each key's line starts.

    To ask `afresh` is to use no earlier answer, but for those of a fresh asking that was cut short: the model behind a
    name may have changed since. Lines of their own mark where one begins and ends.
    """

    def __init__(self, file: IO[bytes], *, afresh: bool) -> None:
        self._file = file
        self.places: dict[str, int] = {}
        unfinished_from = self._read()
        self._is_unfinished = afresh or unfinished_from is not None
        if afresh:
            start = self._append({_REASKING: True}) if unfinished_from is None else unfinished_from
            self.places = {key: place for key, place in self.places.items() if place > start}

    def __contains__(self, key: str) -> bool:
        return key in self.places

    def add(self, key: str, asked: Asked) -> None:
        self.places[key] = self._append({"key": key, **asked._asdict()})

    def get(self, key: str) -> Asked:
        self._file.seek(self.places[key])
        record = loads(self._file.readline())
        return Asked(record["response"], record.get("seconds"))

    def finish(self) -> None:
        if self._is_unfinished:
            self._append({_REASKING: False})

    def _read(self) -> int | None:
        """Returns where a fresh asking began that has not ended."""
        self._file.seek(0)
        place = 0
        ends_whole = True
        unfinished_from = None
        for line in self._file:
            with suppress(ValueError, KeyError, TypeError):
                record = loads(line)
                if _REASKING in record:
                    unfinished_from = place if record[_REASKING] else None
                else:
                    self.places[record["key"]] = place
            place += len(line)
            ends_whole = line.endswith(b"\n")
        if not ends_whole:
            self._file.write(b"\n")
        return unfinished_from

    def _append(self, record: Json) -> int:
        place = self._file.seek(0, os.SEEK_END)
        self._file.write(dumps(record) + b"\n")
        self._file.flush()
        return place
