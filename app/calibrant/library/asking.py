"""Give rows the answers that they lack. Each is kept as it arrives, so none is paid for twice."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TypeAlias

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from calibrant.library.asker import Asker
from calibrant.library.kept import Kept, KeptInFile
from calibrant.library.requests import Request, Requests
from calibrant.rows.row import Row
from calibrant.settings import UpstreamSettings

# Given the number of calls to make and of answers that are kept, it yields what to call after each call.
Watcher: TypeAlias = Callable[[int, int], AbstractContextManager[Callable[[], None]]]


@dataclass(frozen=True)
class Asking:
    """If it `passes_over` the few requests that the upstream refuses, their rows are left out."""

    settings: UpstreamSettings
    requests: Requests
    concurrency: int
    passes_over: bool = False


def with_answers(
    rows: Iterable[Row], asking: Asking, keeping: AbstractContextManager[Kept], watch: Watcher
) -> Iterator[Row]:
    """The rows, each with a response if it needs one. All are checked before the first is asked."""
    with TemporaryFile() as scratch:
        queue = _Queue(rows, asking.requests, scratch)
        keys = {request.key for _, request in queue if request}
        with keeping as kept:
            missing = {key for key in keys if key not in kept}
            with watch(len(missing), len(keys) - len(missing)) as advance:
                if missing:
                    asker = Asker(asking.settings, kept, advance, passes_over=asking.passes_over)
                    asker.ask_all(iter(queue), missing, asking.concurrency)
            for row, request in queue:
                if request is None:
                    yield row
                elif request.key in kept and (asked := kept.get(request.key)).response:
                    row.fields["response"], row.seconds = asked
                    yield row.without_unanswered() if asking.passes_over else row


def with_answers_in(file: Path, rows: Iterable[Row], asking: Asking, *, afresh: bool) -> Iterator[Row]:
    """As `with_answers`, kept in this file and with a progress bar."""
    return with_answers(rows, asking, _kept_in(file, afresh), partial(_progress_bar, file))


def mark_used(file: Path) -> None:
    """Until then, even an asking afresh reuses the answers in the file."""
    with file.open("a+b") as opened:
        KeptInFile(opened, afresh=False).finish()


@contextmanager
def _kept_in(file: Path, afresh: bool) -> Iterator[Kept]:
    with file.open("a+b") as opened:
        yield KeptInFile(opened, afresh=afresh)


@contextmanager
def _progress_bar(file: Path, calls: int, reused: int) -> Iterator[Callable[[], None]]:
    console = Console(stderr=True, markup=False, highlight=False)
    if reused:
        console.print(f"{reused:,} answers come from {file}; delete it to ask again", soft_wrap=True)
    progress = Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console)
    with progress if calls else nullcontext():
        yield partial(progress.advance, progress.add_task("Asking", total=calls))


class _Queue:
    """Rows with their requests. They wait in a private file: the input may be a pipe, and too large to hold."""

    def __init__(self, rows: Iterable[Row], requests: Requests, file: IO[bytes]) -> None:
        self._requests = requests
        self._file = file
        self._count = 0
        self._abstained: set[str] = set()
        for row in rows:
            self._abstained |= requests.abstained_in(row)
            pickle.dump(row, file)
            self._count += 1

    def __iter__(self) -> Iterator[tuple[Row, Request | None]]:
        self._file.seek(0)
        for _ in range(self._count):
            row = pickle.load(self._file)
            self._requests.add_abstain(row, self._abstained)
            yield row, self._requests.needed_for(row)
