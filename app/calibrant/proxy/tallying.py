"""A worker's count of its own replies, until the database has taken it."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from operator import add

from calibrant.store import tallies
from calibrant.store.database import Database
from calibrant.store.tallies import STEP_SECONDS, Tally
from calibrant.wire.served import Served


class Tallier:
    """For the event loop alone."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._by_second: dict[int, tuple[int, ...]] = defaultdict(lambda: (0, 0, 0))

    def count(self, moment: float, answers: Iterable[Served]) -> None:
        """Those that a calibration served."""
        asked = automated = suspended = 0
        for served in answers:
            asked += served.automate is not None
            automated += served.automate is True
            suspended += served.note == "suspended"
        if asked or suspended:
            self._add(int(moment // STEP_SECONDS) * STEP_SECONDS, (asked, automated, suspended))

    async def store(self) -> None:
        new = [Tally(second, *counts) for second, counts in self._by_second.items()]
        if not new:
            return
        self._by_second.clear()
        try:
            await asyncio.to_thread(tallies.add, self._database, new)
        except Exception:
            for tally in new:
                self._add(tally.second, tally[1:])
            raise

    def _add(self, second: int, counts: tuple[int, ...]) -> None:
        self._by_second[second] = tuple(map(add, self._by_second[second], counts))
