"""The commands that read rows, on 16-option answers in five languages."""

import json

from benchmarks.rig import command, table
from tests.support.worlds import World, seeded

SIZES = (1000, 100_000, 1_000_000)
_WORLD = World(width=16, signal=4, noise=1.5, lean=1.5)


def files(folder, _):
    def row(size):
        rows, file, random = folder / "rows.jsonl", folder / "calibration.json", seeded()
        with rows.open("w") as lines:
            for part in range(50):
                language = ("en", "de", "tr", "it", "zh")[part % 5]
                lines.writelines(json.dumps(each) + "\n" for each in _WORLD.rows(random, size // 50, language))
        return (
            f"{size:,}",
            command("fit", rows, "--out", file),
            command("apply", file, rows, "--coverage", 0.9, "--max-error", 0.1),
            command("report", rows, "--calibration", file, "--json"),
        )

    table(("Answers", "`fit`", "`apply`", "`report`"), map(row, SIZES))
