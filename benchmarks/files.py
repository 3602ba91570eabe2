"""The commands that read rows, on 16-option answers in five languages."""

import csv
import json

from pyarrow import csv as arrow_csv
from pyarrow import parquet

from benchmarks.rig import command, table
from tests.support.tables import records_of
from tests.support.worlds import World, seeded

SIZES = (1000, 100_000, 1_000_000)
_WORLD = World(width=16, signal=4, noise=1.5, lean=1.5)
_LANGUAGES = ("en", "de", "tr", "it", "zh")
_PARTS = 50


def write_inputs(folder, size):
    """The same answers in each format."""
    random = seeded()
    with (folder / "rows.jsonl").open("w") as lines, (folder / "rows.csv").open("w") as sheet:
        writer = csv.writer(sheet)
        for part in range(_PARTS):
            rows = _WORLD.rows(random, size // _PARTS, _LANGUAGES[part % len(_LANGUAGES)])
            lines.writelines(json.dumps(row) + "\n" for row in rows)
            records = records_of(rows, ["q"])
            if part == 0:
                writer.writerow(records[0])
            writer.writerows(record.values() for record in records)
    parquet.write_table(arrow_csv.read_csv(folder / "rows.csv"), folder / "rows.parquet")
    (folder / "questions.json").write_text(json.dumps({"q": _WORLD.asked}))


def files(folder, _):
    file = folder / "calibration.json"
    asked = "--questions", folder / "questions.json", "--model", _WORLD.model

    def measured():
        for size in SIZES:
            write_inputs(folder, size)
            for name, ending, flags in (
                ("JSON Lines", "jsonl", ()),
                ("CSV", "csv", asked),
                ("Parquet", "parquet", asked),
            ):
                rows = folder / f"rows.{ending}"
                yield (
                    f"{size:,}",
                    name,
                    command("fit", rows, "--out", file, *flags),
                    command("apply", file, rows, "--coverage", 0.9, "--max-error", 0.1, *flags),
                    command("report", rows, "--calibration", file, "--json", *flags),
                )

    table(("Answers", "Format", "`fit`", "`apply`", "`report`"), measured())
