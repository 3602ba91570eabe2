"""What text costs a fit, and what many questions cost."""

from dataclasses import replace
from functools import partial

from benchmarks.rig import command, table
from tests.support import writers
from tests.support.worlds import World, seeded, write_rows

_WIDE = World(width=77, signal=5, noise=1.5)
_NARROW = World(width=8, signal=4, noise=1.5, lean=1.5)


def _mail(random, gold):
    return [writers.as_mail(text, 2000) for text in writers.useful(random, gold, length=120)]


def text(folder, _):
    file = folder / "calibration.json"

    def measured(name, rows, *flags):
        timed = command("fit", write_rows(folder / "rows.jsonl", rows), "--out", file, *flags)
        return name, f"{len(rows):,}", timed, f"{file.stat().st_size / 1e6:.1f} MB"

    def cases():
        for size in (10_000, 100_000):
            for name, writer in (("200 bytes", partial(writers.useful, length=30)), ("HTML mail of 3 kB", _mail)):
                yield measured(f"77 options, {name}", replace(_WIDE, writer=writer).rows(seeded(), size))
        for count in (1, 200):
            worlds = [replace(_NARROW, instructions=f"Question {at}?") for at in range(count)]
            rows = [row for at, world in enumerate(worlds) for row in world.rows(seeded(at), 100_000 // count)]
            yield measured(f"8 options, no text, {count} questions", rows, "--no-text")

    table(("Rows", "Labels", "`fit`", "File"), cases())
