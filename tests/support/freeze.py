"""Write what a release stores, with the answers that it gives, for every later release to be tested on.

usage: python -m tests.support.freeze FOLDER     (in a checkout of the release)
"""

import gzip
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support import helpdesk
from tests.support.postgres import Postgres, tool
from tests.support.service import Service, calibrant, eventually
from tests.support.upstream import Upstream, labels_for, replaying

ASKS = {"coverage": 0.9, "max_error": 0.15, "trust": True}
ASK_FLAGS = ("--coverage", "0.9", "--max-error", "0.15", "--trust")
# All that an operator can read back from a database.
READ_BACK = (
    "/admin/decisions?limit=1000",
    "/admin/review-queue?limit=1000",
    "/admin/calibrations",
    "/admin/recalibrations",
    "/admin/report",
)


def rows_to_fit():
    """Every scope of group, and every optional field of a target."""
    rows = helpdesk.tickets(420, seed=1)
    for row in rows[:20]:
        row["item"] = "one conversation"
    for row in rows[20:40]:
        team = row["targets"]["team"]
        team["dist"] = {"other": 1} | {team["label"]: 3}
        team["loss"] = 12.5
        team["sources"] = {"agent": team["label"], "lead": "billing"}
    for row in rows[40:50]:
        row["targets"]["refund"]["random"] = False
    for row in rows[50:110]:
        row["questions"]["refund"] = {"type": "noul", "instructions": f"Is a refund due for {row['id']}?"}
    for row in rows[110:130]:
        row["questions"]["urgency"] = row["questions"]["urgency"] | {"instructions": "How soon?"}
    return rows


def rows_to_answer():
    """Ordinary rows, and one for each way in which an answer gets no promise."""
    rows = helpdesk.tickets(60, seed=2)
    rows[0]["lang"] = "fr"
    rows[1]["response"]["model"] = "made-up-2"
    rows[2]["questions"]["team"] = rows[2]["questions"]["team"] | {"instructions": "Who should take it?"}
    rows[3]["response"]["answers"]["team"]["probabilities"] = {}
    rows[4]["questions"]["refund"] = {"type": "noul", "instructions": "Was it asked before?"}
    return rows


def freeze_files(folder):
    _save_lines(folder / "fitted-rows.jsonl.gz", rows_to_fit())
    _save_lines(folder / "new-rows.jsonl.gz", rows_to_answer())
    calibrant("fit", "fitted-rows.jsonl.gz", "--out", "fitted.json", cwd=folder)
    calibrant("fit", "fitted-rows.jsonl.gz", "--out", "reordering.json", "--allow-reorder", cwd=folder)
    jevoss_keys = json.loads((folder / "fitted.json").read_text())
    del jevoss_keys["calibrant"]
    (folder / "imported.json").write_text(json.dumps(jevoss_keys) + "\n")
    for name in ("fitted", "reordering", "imported"):
        applied = calibrant("apply", f"{name}.json", "new-rows.jsonl.gz", *ASK_FLAGS, cwd=folder)
        _save(folder / f"{name}-answers.jsonl.gz", applied.stdout.encode())
    report = calibrant("report", "new-rows.jsonl.gz", "--calibration", "fitted.json", "--json", cwd=folder)
    _save(folder / "fitted-report.json.gz", report.stdout.encode())


def fill(service, folder):
    """Decisions under no calibration, an imported one and a fitted one, with labels and a job."""
    rows = helpdesk.tickets(70, seed=3)
    rows[0]["response"]["answers"]["team"]["x_activations"] = {"7": [0.25, -1.5]}
    odd_rows = rows_to_answer()[:5]
    for file, part in ((None, rows[:10]), ("imported.json", rows[10:20]), ("fitted.json", rows[20:] + odd_rows)):
        if file:
            service.upload((folder / file).read_bytes())
        for row in part:
            service.decide(replaying(row, reference=row["id"], **ASKS))
    labels = labels_for(rows[:65])
    service.label(labels)
    service.label([labels[0] | {"label": "sales"}, labels[3] | {"source": "Lead", "dist": {"sales": 1}, "loss": 3}])
    service.label(labels_for(rows[65:68]), "?sampling=other")
    assert service.recalibrate()["status"] == "succeeded"
    eventually(lambda: service.metric("observed_coverage"))


def read_back(service):
    replies = {path: service.get(path).json() for path in READ_BACK}
    exported = service.cli("export").stdout.splitlines()
    return replies | {"export": [json.loads(line) for line in exported]}


def freeze_database(folder, scratch, upstream, name, url):
    settings = {"database_url": url, "log_state": True, "log_activations": True, "audit_rate": 0.5}
    with Service(upstream.url, scratch / name, **settings) as service:
        fill(service, folder)
        _save(folder / f"{name}-contents.json.gz", json.dumps(read_back(service)).encode())
    if url:
        dump = subprocess.check_output([tool("pg_dump"), "--no-owner", url])
        _save(folder / "postgresql.sql.gz", dump)
        return
    with closing(sqlite3.connect(service.data_dir / "calibrant.db")) as connection:
        connection.execute("VACUUM INTO ?", [str(scratch / "copy.db")])
    _save(folder / "sqlite.db.gz", (scratch / "copy.db").read_bytes())


def freeze_spool(folder, scratch, upstream):
    """Decisions that a locked database could not take, and how they read once they are replayed."""
    settings = {"calibration": folder / "fitted.json", "log_state": True}
    with Service(upstream.url, scratch / "spooling", **settings) as service:
        with closing(sqlite3.connect(service.data_dir / "calibrant.db", isolation_level=None)) as lock:
            lock.execute("BEGIN EXCLUSIVE")
            for row in rows_to_answer()[:6]:
                service.decide(replaying(row, reference=row["id"], **ASKS))
            shutil.copytree(service.data_dir / "spool", folder / "spool")
        eventually(lambda: service.metric("spool_bytes") == 0)
        _save(folder / "spool-contents.json.gz", service.get(READ_BACK[0]).content)


def _save(path, content):
    path.write_bytes(gzip.compress(content, mtime=0))


def _save_lines(path, rows):
    _save(path, "".join(json.dumps(row) + "\n" for row in rows).encode())


def main(folder):
    folder.mkdir(parents=True)
    freeze_files(folder)
    with TemporaryDirectory() as scratch, Upstream() as upstream, Postgres() as postgres:
        freeze_database(folder, Path(scratch), upstream, "sqlite", None)
        freeze_database(folder, Path(scratch), upstream, "postgresql", postgres.new_database())
        freeze_spool(folder, Path(scratch), upstream)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
